"""The decay curve, its control and the probe, on 24 synthetic household runs."""

import argparse
import os
import time
from pathlib import Path

import msgspec

from memory.plans.local_model import LocalModel
from memory.plans.measuring import Options, RunToMeasure, measure
from memory.plans.text import describe
from tests.support.household import household_run

RUNS = 24


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--save-probe", type=Path)
    given = parser.parse_args()

    runs = [household_run(seed, searches=seed % 3) for seed in range(RUNS)]
    subjects = [RunToMeasure(number, turns[0].text, turns) for number, turns in enumerate(runs)]
    measured = measure(LocalModel.load(given.model), subjects, Options())
    print(describe(measured.summary, measured.probe))
    print(f"{time.process_time():.0f} CPU seconds, load average {os.getloadavg()[0]:.1f}")
    if given.save_probe:
        given.save_probe.write_bytes(msgspec.json.encode(measured.probe))


if __name__ == "__main__":
    main()
