"""The extractive replay's speed, and reminders to read: `python -m benchmarks.replay`."""

import argparse
import gc
import os
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.retention import CODING
from memory.engines.extractive import ExtractiveEngine
from memory.events import Intervention
from memory.formats import Found, read_path
from memory.replays.replay import replay
from memory.settings import MemorySettings, for_trigger, propose
from memory.text.tokens import turn_tokens
from memory.transcript import Transcript
from tests.support.corpus import runs_in
from tests.support.synthetic import synthetic_run, write_lines

SAMPLED = ("tau-bench", "tau2", *CODING, "labelled")


def synthetic(runs: int, turns: int) -> list[Transcript]:
    with TemporaryDirectory() as folder:
        records = (synthetic_run(number, turns) for number in range(runs))
        found = read_path(write_lines(Path(folder, "runs.jsonl"), records))
        return [item.transcript for item in found if isinstance(item, Found)]


def proposed(runs: list[Transcript]) -> MemorySettings:
    return propose([sum(map(turn_tokens, run.turns[1:])) for run in runs])


def print_row(name: str, runs: list[Transcript], settings: MemorySettings | None = None) -> None:
    settings = settings or proposed(runs)
    gc.freeze()  # A worker holds one run at a time, so its collector never walks a whole corpus.
    started = time.process_time()
    for run in runs:
        replay(run.turns, settings, ExtractiveEngine())
    seconds = time.process_time() - started
    turns = [turn for run in runs for turn in run.turns[1:]]
    length = sum(len(turn.text) for turn in turns) // len(turns)
    print(
        f"| {name} | {len(turns):,} | {length:,} | {settings.trigger_tokens:,} "
        f"| {len(turns) / seconds:,.0f} |"
    )


def print_sample(seed: int) -> None:
    """Each reminder comes with the turn that it followed, to judge it by."""
    reminders = [
        (folder, run, event)
        for folder in SAMPLED
        for runs in [runs_in(folder)]
        for settings in [proposed(runs)]
        for run in runs
        for event in replay(run.turns, settings, ExtractiveEngine()).events
        if isinstance(event, Intervention) and event.text
    ]
    print(f"50 of {len(reminders)} reminders")
    for number, (folder, run, event) in enumerate(random.Random(seed).sample(reminders, 50), 1):
        print(f"\n{number}. {folder}, task {run.task_id[:30]}, turn {event.turn}: {event.text}")
        for turn in run.turns[max(event.turn - 2, 0) : event.turn + 1]:
            ends = (" ".join(m.text.split())[-140:] for m in turn.messages if m.role != "system")
            print(f"   [{turn.number}] {' | '.join(ends)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, metavar="SEED", help="print 50 reminders to read")
    if (seed := parser.parse_args().sample) is not None:
        print_sample(seed)
        return
    print("| Runs | Turns | Characters a turn | Trigger | Turns per CPU second |")
    print(f"{'|---' * 5}|")
    print_row("tau-bench", runs_in("tau-bench"))
    print_row("mini-swe-agent", runs_in("mini-swe-agent"))
    print_row("ATIF", runs_in("atif"))
    print_row("Synthetic, 100 turns each", synthetic(10, 100))
    for turns in (1_000, 10_000):
        print_row("One synthetic run", synthetic(1, turns), for_trigger(16_000))
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
