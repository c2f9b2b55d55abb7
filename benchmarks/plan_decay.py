"""The decay curve, its control and the probe, on recorded runs or on synthetic household runs."""

import argparse
import os
import time
from pathlib import Path

import msgspec

from benchmarks.household import household_run
from memory.formats import Found, read_path
from memory.plans.local_model import LocalModel
from memory.plans.measuring import Options, Subject, measure
from memory.plans.probe import Probe
from memory.plans.text import describe


def recorded(path: Path) -> list[Subject]:
    runs = [found.transcript for found in read_path(path) if isinstance(found, Found)]
    return [Subject(n, run.task_id or str(n), run.turns) for n, run in enumerate(runs)]


def synthetic(count: int) -> list[Subject]:
    runs = [household_run(seed, searches=seed % 3) for seed in range(count)]
    return [Subject(n, turns[0].text, turns) for n, turns in enumerate(runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=Path, help="by default, 24 synthetic runs")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--probe", type=Path, help="test this probe's transfer to the runs")
    parser.add_argument("--save-probe", type=Path)
    given = parser.parse_args()

    subjects = recorded(given.runs) if given.runs else synthetic(24)
    options = Options(
        given.steps, given.max_tokens, transfer=given.probe and Probe.read(given.probe)
    )
    measured = measure(LocalModel.load(given.model), subjects, options)
    print(describe(measured.summary, measured.probe))
    print(f"{time.process_time():.0f} CPU seconds, load average {os.getloadavg()[0]:.1f}")
    if given.save_probe:
        given.save_probe.write_bytes(msgspec.json.encode(measured.probe))


if __name__ == "__main__":
    main()
