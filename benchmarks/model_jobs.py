"""The memory and processor time of a job that asks a model about many runs.

    python -m benchmarks.model_jobs [--runs 10000] [--no-files]

`cuebook ask` reads synthetic runs, first through a scripted server and then through request
files. Each command is a process of its own, and its figures are those that the kernel kept.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.workers import write_runs
from tests.support.installation import Installation, installed
from tests.support.model_server import ModelServer
from tests.support.request_files import reply_line

QUESTION = "Did it read the wrong service?"
ANSWER = json.dumps({"explanation": "It does so at turn 1.", "turns": [1], "answer": "yes"})


def measure(cuebook: Installation, title: str, *options: str) -> None:
    process = cuebook.start("ask", QUESTION, "--project", "many", "--json", *options)
    printed = process.stdout.read().strip()
    _, _, usage = os.wait4(process.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{title}: {usage.ru_maxrss / 1024:.0f} MB, {seconds:.0f} CPU s, {printed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--no-files", action="store_true", help="only through the server")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(then=ANSWER) as model,
        installed(Path(folder)) as cuebook,
    ):
        write_runs(cuebook.folder / "runs.jsonl", options.runs)
        cuebook.json("ingest", "runs.jsonl", "--project", "many", "--no-replay")
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        measure(cuebook, "By a server")
        if options.no_files:
            return
        files = ("--model", "far", "--requests", "requests.jsonl")
        measure(cuebook, "Writing requests", *files)
        with (
            (cuebook.folder / "requests.jsonl").open() as requests,
            (cuebook.folder / "replies.jsonl").open("w") as replies,
        ):
            for line in requests:
                print(json.dumps(reply_line(json.loads(line), ANSWER)), file=replies)
        measure(cuebook, "Taking replies", *files, "--replies", "replies.jsonl")


if __name__ == "__main__":
    main()
