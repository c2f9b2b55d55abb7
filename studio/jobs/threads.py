"""Threads for work that mostly waits: on a model's calls, or on the database's queries."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import connection

from memory.progress import Cancelled, Progress
from studio.system.cores import usable_cores

Item = TypeVar("Item")
POLL_SECONDS = 0.2
MOST_QUERIES = 4


def query_at_once(*readers: Callable[[], Any]) -> list[Any]:
    """What each gives. Other threads cannot see into a transaction, so there they take turns."""
    if connection.in_atomic_block:
        return [read() for read in readers]
    results = {}

    def keep(read: Callable[[], Any], _: Progress) -> None:
        results[read] = read()

    work_through(readers, keep, min(usable_cores(), MOST_QUERIES), lambda: None)
    return [results[read] for read in readers]


def work_through(
    items: Sequence[Item],
    work: Callable[[Item, Progress], object],
    threads: int,
    report: Callable[[], None],
) -> None:
    """Do every item. After an error, or once `report` raises, the others stop when they can."""
    stopped = threading.Event()
    left: SimpleQueue[Item] = SimpleQueue()
    for item in items:
        left.put(item)

    def check(done: int = 0, total: int | None = None, note: str = "") -> None:
        if stopped.is_set():
            raise Cancelled

    def take_items() -> None:
        try:
            with suppress(Empty):
                while not stopped.is_set():
                    work(left.get_nowait(), check)
        finally:
            connection.close()

    with ThreadPoolExecutor(threads) as pool:
        try:
            report()
            pending = {pool.submit(take_items) for _ in range(min(threads, len(items)))}
            while pending:
                finished, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report()
        finally:
            stopped.set()
