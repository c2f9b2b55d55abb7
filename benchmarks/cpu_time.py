"""What a piece of work costs, over all the processes that do it."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

SAMPLE_SECONDS = 0.25


class Cost(NamedTuple):
    seconds: float
    cpu: float
    database_cpu: float
    peak_mb: float
    """Of the largest process."""


def timed(work: Callable[[], object], database_url: str = "") -> Cost:
    """The figures are sampled, as no parent hears what a job's process spent."""
    own, servers = _Meter(_children), _Meter(lambda: _backends(database_url))

    def until_done() -> float:
        work()
        return time.perf_counter()

    started = time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(until_done)
        while wait([ended], SAMPLE_SECONDS).not_done:
            own.sample()
            servers.sample()
    return Cost(ended.result() - started, own.cpu, servers.cpu, own.peak / 1e6)


def _children() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _backends(url: str) -> list[psutil.Process]:
    """A PostgreSQL server on this machine puts the database's name in each process's title."""
    if not url:
        return []
    name = f" {urlsplit(url).path[1:]} "
    titled = psutil.process_iter(["cmdline"])
    return [one for one in titled if name in " ".join(one.info["cmdline"] or ())]


class _Meter:
    def __init__(self, processes: Callable[[], list[psutil.Process]]) -> None:
        self.processes, self.peak = processes, 0
        self.spent: dict[int, float] = {}
        self.sample()
        self.before = sum(self.spent.values())

    def sample(self) -> None:
        for process in self.processes():
            with suppress(psutil.Error):
                self.spent[process.pid] = sum(process.cpu_times()[:2])
                self.peak = max(self.peak, process.memory_info().rss)

    @property
    def cpu(self) -> float:
        return sum(self.spent.values()) - self.before
