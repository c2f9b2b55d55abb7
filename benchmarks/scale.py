"""A project of 100,000 turns beside one of 1,000,000: `python -m benchmarks.scale SCRATCH`.

Import, replay and export are commands, each in a process of its own. Pages are fetched from
`cuebook serve` by a reviewer who owes a queue of all the failures.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.cpu_time import timed
from benchmarks.peers.cuebook import Cuebook
from benchmarks.peers.measuring import seconds
from tests.support.installation import scratch_database
from tests.support.synthetic import (
    COMMON_WORD,
    RARE_PHRASE,
    TURNS_PER_RUN,
    synthetic_runs,
    write_lines,
)

PROJECT = "scale"
REPEATS = 15

Figures = Iterator[tuple[str, str]]


def command(cuebook: Cuebook, *arguments: object) -> str:
    cost = timed(partial(cuebook.manage, *arguments, "--project", PROJECT), cuebook.database)
    spent = f"{cost.cpu:,.0f} CPU s, and {cost.database_cpu:,.0f} in PostgreSQL"
    return f"{cost.seconds:,.0f} s ({spent}), {cost.peak_mb:.0f} MB"


def commands(cuebook: Cuebook, log: Path, skipped: list[str]) -> Figures:
    yield "Import", command(cuebook, "ingest", log, "--no-replay")
    if "replay" not in skipped:
        yield "Replay", command(cuebook, "replay")
    if "export" not in skipped:
        recipe = ("--kind=sft", "--rows=successful-runs", f"--out={cuebook.data / 'export'}")
        yield "Export of the successful half", command(cuebook, "export", *recipe)


def pages(cuebook: Cuebook, turns: int) -> Figures:
    cuebook.start()
    cuebook.join(PROJECT)
    wanted = {"name": "Failures", "filter": "outcome=failure", "reviewers": ["bench"]}
    queue = cuebook.call("POST", f"/api/v1/projects/{PROJECT}/queues/", json=wanted)["id"]

    def next_item() -> None:
        item = cuebook.call("POST", f"/api/v1/queues/{queue}/claim/")["item"]["id"]
        cuebook.client.post(f"/api/v1/items/{item}/skip/").raise_for_status()

    def page(path: str) -> Callable[[], object]:
        return lambda: cuebook.client.get(path).raise_for_status()

    listed = f"/projects/{PROJECT}/"
    requests = {
        "List of runs": page(listed),
        "Rare phrase": page(f"{listed}?q={RARE_PHRASE}"),
        "Run page": page(f"/runs/{turns // TURNS_PER_RUN // 2 + 1}/"),
        "Next queue item": next_item,
        "Dashboard": page(f"{listed}dashboard/"),
        "A word in every turn": page(f"{listed}?q={COMMON_WORD}"),
    }
    for title, request in requests.items():
        request()
        yield f"{title}, ms", f"{median(seconds(request) for _ in range(REPEATS)) * 1_000:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder with 12 GB free")
    parser.add_argument("--turns", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--postgres", metavar="URL", help="a server on which to make a database")
    parser.add_argument("--skip", nargs="+", choices=["replay", "export"], default=[])
    options = parser.parse_args()
    for turns in options.turns:
        scratch = options.scratch.resolve()
        cuebook = Cuebook(scratch / ("postgres" if options.postgres else "sqlite"))
        if not (log := scratch / f"{turns}.jsonl").exists():
            write_lines(scratch / "partial.jsonl", synthetic_runs(0, turns)).rename(log)
        with scratch_database(options.postgres) if options.postgres else nullcontext("") as url:
            cuebook.database = url
            cuebook.empty()
            try:
                for figures in (commands(cuebook, log, options.skip), pages(cuebook, turns)):
                    for title, figure in figures:
                        print(f"{turns:,} turns. {title}: {figure}", flush=True)
            finally:
                cuebook.empty()


if __name__ == "__main__":
    main()
