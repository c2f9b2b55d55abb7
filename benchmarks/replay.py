"""The extractive replay's speed: `python -m benchmarks.replay`."""

import gc
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from memory.engines.extractive import ExtractiveEngine
from memory.formats import Found, read_path
from memory.replays.replay import replay
from memory.settings import MemorySettings, for_trigger, propose
from memory.text.tokens import turn_tokens
from memory.transcript import Transcript
from tests.support.corpus import runs_in
from tests.support.synthetic import synthetic_run, write_lines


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


def main() -> None:
    print("| Runs | Turns | Characters a turn | Trigger | Turns per CPU second |")
    print(f"{'|---' * 5}|")
    print_row("tau-bench", runs_in("tau-bench"))
    print_row("mini-swe-agent", runs_in("mini-swe-agent"))
    print_row("SWE-bench", runs_in("../graded/swe-bench"))
    print_row("ATIF", runs_in("atif"))
    print_row("Synthetic, 100 turns each", synthetic(10, 100))
    for turns in (1_000, 10_000):
        print_row("One synthetic run", synthetic(1, turns), for_trigger(16_000))
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
