"""Importing and replaying 500 real coding runs, beside another checkout such as the last release.

    python -m benchmarks.coding_runs SCRATCH [--beside CHECKOUT] [--postgres URL]

The 48 SWE-bench runs of `graded/` and their reports are copied under new ids. The checkouts take
turns, each time with an empty database. A command's time includes its start-up.
"""

import argparse
import json
import os
import re
import subprocess
import time
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.cpu_time import Cost, timed
from benchmarks.peers.cuebook import Cuebook, OtherCuebook
from tests.support.corpus import CHECKOUT, CORPUS
from tests.support.installation import scratch_database

PROJECT = "coding"


def copy_runs(graded: Path, folder: Path, count: int) -> None:
    tasks = sorted(path.name for path in (graded / "trajs").iterdir())
    for number, task in zip(range(count), cycle(tasks)):
        new = f"{task}{number:04}"
        for path in graded.glob(f"*/{task}/*"):
            copy = folder / str(path.relative_to(graded)).replace(task, new)
            copy.parent.mkdir(parents=True)
            copy.write_bytes(path.read_bytes().replace(task.encode(), new.encode()))


def by_command(cuebook: Cuebook, folder: Path, *options: str) -> None:
    cuebook.manage("ingest", folder, "--project", PROJECT, *options)


def by_worker(cuebook: Cuebook, archive: bytes) -> None:
    job = cuebook.call("POST", f"/api/v1/runs/?project={PROJECT}", content=archive)
    while job.get("state") in ("queued", "running", "waiting"):
        time.sleep(0.25)
        job = cuebook.call("GET", f"/api/v1/jobs/{job['id']}/")
    if job["state"] != "done":
        raise SystemExit(f"The import failed: {job}")


def until_first_failure(cuebook: Cuebook, folder: Path) -> None:
    """As a person would: the printed link, the list until it has a failure, and that run's page."""
    command = [*map(str, cuebook.command()), str(folder), "--json"]
    environment = os.environ | cuebook.settings()
    cuebook.server = subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, start_new_session=True
    )
    get = partial(cuebook.client.get, follow_redirects=True)
    get(json.loads(cuebook.server.stdout.readline())["url"])
    failures = f"/projects/{folder.name}/?outcome=failure"
    while not (link := re.search(r'href="(/runs/\d+/)', get(failures).text)):
        time.sleep(0.1)
    if "Why it failed" not in get(link[1]).text:
        raise SystemExit(f"{link[1]} gives no reasons.")


def measure(cuebook: Cuebook, folder: Path, row: str) -> Cost:
    if row == "first":
        return timed(partial(until_first_failure, cuebook, folder))
    if row != "worker":
        cuebook.manage("login")
        options = ["--no-replay"] if row == "import" else []
        return timed(partial(by_command, cuebook, folder, *options), cuebook.database)
    archive = subprocess.check_output(["tar", "-c", "-C", folder, "."])
    cuebook.start()
    cuebook.join(PROJECT)
    return timed(partial(by_worker, cuebook, archive), cuebook.database)


ROWS = {
    "import": "`ingest --no-replay`",
    "replay": "`ingest`, with replay",
    "worker": "The same, uploaded to `serve` as one archive",
    "first": "From `serve PATH` to the first failure's reasons",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--postgres", metavar="URL", help="a server on which to make databases")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    options = parser.parse_args()
    scratch = options.scratch.resolve()
    if not (folder := scratch / f"{options.runs}-runs").exists():
        copy_runs(CORPUS.parent / "graded" / "swe-bench", folder, options.runs)

    for row in options.rows:
        times = defaultdict(list)
        beside = [options.beside] if options.beside and row != "first" else []
        for checkout in [CHECKOUT, *beside] * options.repeats:
            cuebook = OtherCuebook(scratch, checkout)
            with scratch_database(options.postgres) if options.postgres else nullcontext("") as url:
                cuebook.database = url
                cuebook.empty()
                try:
                    times[checkout].append(measure(cuebook, folder, row))
                finally:
                    cuebook.empty()
        for checkout, taken in times.items():
            seconds, cpu, server_cpu, _ = map(median, zip(*taken, strict=True))
            spent = f" ({cpu:.1f} CPU s, and {server_cpu:.1f} in PostgreSQL)"
            load = os.getloadavg()[0]
            print(f"{ROWS[row]}, {checkout}: {seconds:.1f} s{spent}, load {load:.1f}", flush=True)


if __name__ == "__main__":
    main()
