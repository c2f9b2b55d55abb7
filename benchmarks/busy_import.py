"""Twenty reviewers save labels throughout a 100 MB import on SQLite. Then upkeep at that size.

    python -m benchmarks.busy_import [--megabytes 100] [--replay]

The runs are synthetic, and are uploaded to a real server. Each reviewer saves once a second.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support import faults
from tests.support.installation import Installation, installed
from tests.support.synthetic import synthetic_run, write_lines

REVIEWERS = 20


def describe(saves: list[faults.Save]) -> str:
    seconds = [save.seconds for save in saves]
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    failed = sum(save.status != 201 for save in saves)
    return (
        f"{len(saves):,} saves, {failed} failed; "
        f"median {cuts[49]:.2f} s, 99th percentile {cuts[98]:.2f} s, longest {max(seconds):.2f} s"
    )


def timed(site: Installation, *arguments: object) -> str:
    started = time.monotonic()
    _, status, usage = os.wait4(site.start(*arguments).pid, 0)
    assert status == 0, site.log
    return (
        f"{time.monotonic() - started:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
        f"peak memory {usage.ru_maxrss / 1e3:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--replay", action="store_true", help="go on labelling through the replay")
    options = parser.parse_args()
    count = options.megabytes * 10**6 // len(json.dumps(synthetic_run(0))) + 1
    with tempfile.TemporaryDirectory() as scratch, installed(Path(scratch, "a"), "", "") as site:
        log = write_lines(site.folder / "ledgers.jsonl", map(synthetic_run, range(count)))
        owner = faults.Owner(site.serve())
        [run] = owner.add_project("ledgers", [synthetic_run(count, 3)])
        with faults.labelling(faults.reviewers_of(site, "ledgers", REVIEWERS), run, 1) as saves:
            started = time.monotonic()
            route = f"/api/v1/runs/?project=ledgers&replay={options.replay}"
            with log.open("rb") as body:
                job = owner.post(route, files={"file": body}).json()["id"]
            while owner.job(job)["state"] in faults.ACTIVE:
                time.sleep(0.5)
            assert owner.job(job)["result"]["imported"] == count
            took, during_import = time.monotonic() - started, list(saves)
            print(f"Import of {log.stat().st_size / 1e6:.0f} MB, {count:,} runs: {took:.0f} s")
            print(f"  {describe(during_import)}")

            backup = site.folder / "backup.zip"
            print(f"Backup: {timed(site, 'backup', backup)}, {backup.stat().st_size / 1e6:.0f} MB")
            print(f"  {describe(saves[len(during_import) :])}")

            started = time.monotonic()
            answer = owner.delete(f"/api/v1/runs/{run + 1}/?confirm={run + 1}").json()
            print(f"Deleting one run: {time.monotonic() - started:.1f} s. {answer['detail']}")
        print(f"In all: {describe(saves)}")
        faults.assert_nothing_lost_or_doubled(site, run, saves)
        print(f"Restore: {timed(Installation(Path(scratch, 'b')), 'restore', backup)}")


if __name__ == "__main__":
    main()
