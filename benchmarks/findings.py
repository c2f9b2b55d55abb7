"""How often findings and reminders speak, and where: `python -m benchmarks.findings`."""

import argparse
import os
import random
import time
from collections import Counter
from typing import NamedTuple

from memory.engines.extractive import ExtractiveEngine
from memory.events import Intervention
from memory.findings import DETECTORS, Finding, find_all
from memory.formats import Found, read_path
from memory.replays.replay import replay
from memory.settings import propose
from memory.text.tokens import turn_tokens
from memory.transcript import Transcript
from tests.support.corpus import CORPUS

GROUPS = {
    "Customer service": ("tau-bench", "tau2"),
    "Coding": (
        *("atif", "claude-code", "claude-code-stream", "codex"),
        *("mini-swe-agent", "openhands", "swe-agent"),
    ),
    "Labelled failures": ("labelled",),
}


class Read(NamedTuple):
    file: str
    run: Transcript
    findings: list[Finding]
    reminded: set[int]
    """The turns that had a reminder just before them."""


def read(folder: str) -> list[Read]:
    found = [item for item in read_path(CORPUS / folder) if isinstance(item, Found)]
    settings = propose([sum(map(turn_tokens, item.transcript.turns[1:])) for item in found])
    return [
        Read(
            f"{folder}/{item.file}",
            run,
            find_all(run.turns, run.events),
            {
                event.turn
                for event in replay(run.turns, settings, ExtractiveEngine()).events
                if isinstance(event, Intervention) and event.text
            },
        )
        for item in found
        for run in [item.transcript]
    ]


def print_rates(groups: dict[str, list[Read]]) -> None:
    print("| Runs | Count | Turns | Findings per 100 turns | Reminders per 100 turns |")
    print(f"{'|---' * 5}|")
    for name, reads in groups.items():
        turns = sum(len(read.run.turns) - 1 for read in reads)
        findings = 100 * sum(len(read.findings) for read in reads) / turns
        reminders = 100 * sum(len(read.reminded) for read in reads) / turns
        print(f"| {name} | {len(reads)} | {turns:,} | {findings:.1f} | {reminders:.1f} |")


def print_coverage(reads: list[Read]) -> None:
    counts: Counter[str] = Counter()
    for read in reads:
        found = {finding.turn for finding in read.findings}
        cited = {turn for finding in read.findings for turn in finding.evidence}
        for label in read.run.labels:
            counts["labelled failure steps"] += 1
            counts["with a finding"] += label.turn in found
            counts["with a reminder"] += label.turn in read.reminded
            counts["with either"] += label.turn in found | read.reminded
            counts["with either, or cited by a finding"] += (
                label.turn in found | read.reminded | cited
            )
            counts["with either, by chance"] += len(found | read.reminded) / len(read.run.turns)
    print("", *(f"{count:.0f} {name}" for name, count in counts.items()), sep="\n")


def print_speed(reads: list[Read]) -> None:
    started = time.process_time()
    kinds = Counter(f.kind for read in reads for f in find_all(read.run.turns, read.run.events))
    speed = sum(len(read.run.turns) for read in reads) / (time.process_time() - started)
    print("", *(f"{kinds[kind]} {DETECTORS[kind].title}" for kind in DETECTORS), sep="\n")
    print(f"\n{speed:,.0f} turns per CPU second, at a load average of {os.getloadavg()[0]:.1f}")


def print_sample(reads: list[Read], seed: int) -> None:
    every = [(read, finding) for read in reads for finding in read.findings]
    for number, (read, finding) in enumerate(random.Random(seed).sample(every, 50), 1):
        where = f"{read.file}, task {read.run.task_id}, attempt {read.run.attempt}"
        print(f"{number}. {where}, turn {finding.turn}, {finding.kind}\n   {finding.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, metavar="SEED", help="print 50 findings to read")
    seed = parser.parse_args().sample
    groups = {name: [r for f in folders for r in read(f)] for name, folders in GROUPS.items()}
    reads = [read for group in groups.values() for read in group]
    if seed is not None:
        print_sample(reads, seed)
        return
    print_rates(groups)
    print_coverage(groups["Labelled failures"])
    print_speed(reads)


if __name__ == "__main__":
    main()
