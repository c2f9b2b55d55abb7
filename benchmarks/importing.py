"""Speed, peak memory and disk of `cuebook ingest --no-replay` on SQLite.

    python -m benchmarks.importing [--megabytes 23 230] [--shape lines array]
    python -m benchmarks.importing --path ../shared/corpus/tau-bench

Each synthetic file is imported by a process of its own, whose start-up is counted and whose
progress bar is shown. Meanwhile this one asks for the write lock as a reviewer's save would.
With --path, real logs are imported five times in this process, as a running server would.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from tests.support.synthetic import TURNS_PER_RUN, synthetic_run

CUEBOOK = [sys.executable, "manage.py"]
SEPARATORS = {"lines": ("", "\n", "\n"), "array": ("[", ",", "]")}
REPEATS = 5


def write_file(path: Path, shape: str, megabytes: int) -> int:
    """Returns how many turns it holds. An array is all on one line."""
    opening, between, ending = SEPARATORS[shape]
    with path.open("w") as file:
        size = file.write(opening)
        for number in count():
            size += file.write((between if number else "") + json.dumps(synthetic_run(number)))
            if size >= megabytes * 1e6:
                break
        file.write(ending)
    return (number + 1) * TURNS_PER_RUN


def wait_to_write(database: Path) -> float:
    with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as connection:
        start = time.perf_counter()
        connection.execute("BEGIN IMMEDIATE")
        return time.perf_counter() - start


def measure_file(scratch: Path, shape: str, megabytes: int) -> str:
    file, home = scratch / f"{shape}.json", scratch / "home"
    turns = write_file(file, shape, megabytes)
    environment = os.environ | {"CUEBOOK_HOME": str(home), "DATABASE_URL": ""}
    quietly = {"env": environment, "stdout": subprocess.DEVNULL}
    subprocess.run([*CUEBOOK, "login"], check=True, **quietly)

    start, waits = time.perf_counter(), []
    process = subprocess.Popen([*CUEBOOK, "ingest", file, "--project=p", "--no-replay"], **quietly)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        waits.append(wait_to_write(home / "cuebook.sqlite3"))
        time.sleep(0.1)
    seconds, (_, process.returncode, usage) = time.perf_counter() - start, ended
    if process.returncode:
        sys.exit("The import failed.")

    cpu = usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    disk = sum(path.stat().st_size for path in home.rglob("*")) / 1e6
    return (
        f"| {megabytes:,} MB, {shape} | {turns:,} | {turns / seconds:,.0f} | {turns / cpu:,.0f} "
        f"| {peak:.0f} MB | {disk:,.0f} MB | {max(waits):.2f} s |"
    )


def measure_path(scratch: Path, path: Path) -> str:
    import django

    os.environ |= {"CUEBOOK_HOME": str(scratch), "DATABASE_URL": ""}
    os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
    django.setup()
    from memory.store.projects import ensure_project
    from studio.accounts.credentials import local_owner
    from studio.imports.enqueue import import_job
    from studio.jobs.running import run_here
    from studio.system.database import prepare_database
    from studio.system.startup import import_application

    prepare_database()
    import_application()
    owner, seconds, cpu = local_owner(), [], []
    for repeat in range(REPEATS):
        project, _ = ensure_project(f"copy {repeat}", owner)
        start, cpu_start = time.perf_counter(), time.process_time()
        run_here(import_job(owner, project, [path], replay=False))
        seconds.append(time.perf_counter() - start)
        cpu.append(time.process_time() - cpu_start)
    turns = sum(project.runs.values_list("turn_count", flat=True))
    return (
        f"{turns:,} turns, median of {REPEATS}: {turns / statistics.median(seconds):,.0f} a second,"
        f" {turns / statistics.median(cpu):,.0f} a CPU second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, nargs="+", default=[23, 230])
    parser.add_argument("--shape", choices=SEPARATORS, nargs="+", default=["lines"])
    parser.add_argument("--path", type=Path)
    arguments = parser.parse_args()
    if arguments.path:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure_path(Path(scratch), arguments.path))
    else:
        print("| file | turns | a second | a CPU second | peak memory | disk | longest wait |")
        print("|---|---:|---:|---:|---:|---:|---:|")
        for megabytes in arguments.megabytes:
            for shape in arguments.shape:
                with tempfile.TemporaryDirectory() as scratch:
                    print(measure_file(Path(scratch), shape, megabytes), flush=True)
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
