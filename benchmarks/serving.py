"""Start-up, idle memory and a long run's page, beside another checkout such as the last release.

    python -m benchmarks.serving SCRATCH CHECKOUT

Times are the CPU time of all the server's processes, so other work on the machine matters less.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.peers.cuebook import Cuebook, OtherCuebook
from benchmarks.peers.measuring import LONG_RUN_TURNS, SETTLE_SECONDS
from tests.support.synthetic import RARE_PHRASE, synthetic_run

STARTS = 3
REQUESTS = 20


def cpu_seconds(cuebook: Cuebook) -> float:
    assert cuebook.server
    root = psutil.Process(cuebook.server.pid)
    return sum(sum(one.cpu_times()[:2]) for one in (root, *root.children(recursive=True)))


def start(cuebook: Cuebook) -> float:
    cuebook.stop()
    cuebook.start()
    return cpu_seconds(cuebook)


def page_ms(cuebook: Cuebook, path: str) -> float:
    cuebook.client.get(path).raise_for_status()
    before = cpu_seconds(cuebook)
    for _ in range(REQUESTS):
        cuebook.client.get(path)
    return (cpu_seconds(cuebook) - before) / REQUESTS * 1_000


def measure(cuebook: Cuebook) -> None:
    cuebook.empty()
    cuebook.start()
    cuebook.load(cuebook.prepare("long", [synthetic_run(0, LONG_RUN_TURNS)]))
    cuebook.settle()
    cuebook.replay()
    starting = median(start(cuebook) for _ in range(STARTS))
    time.sleep(2 * SETTLE_SECONDS)  # The worker's first jobs, and then their idle processes.
    memory = cuebook.memory()
    run = page_ms(cuebook, cuebook.run_url())
    search = page_ms(cuebook, f"/projects/long/?q={RARE_PHRASE}")
    print(
        f"{cuebook.checkout}: start {starting:.2f} s, idle {memory:.0f} MB (PSS), "
        f"run page {run:.0f} ms, search page {search:.0f} ms",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("checkout", type=Path)
    options = parser.parse_args()
    scratch = options.scratch.resolve()
    for cuebook in (Cuebook(scratch), OtherCuebook(scratch, options.checkout)):
        try:
            measure(cuebook)
        finally:
            cuebook.empty()


if __name__ == "__main__":
    main()
