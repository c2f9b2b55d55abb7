"""Keeps several model calls going within one job, which still reports and cancels as one."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from django.db import connection

from memory.progress import Cancelled, Progress

Item = TypeVar("Item")
POLL_SECONDS = 0.2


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
