"""Keeps several model calls going within one job, which still reports and cancels as one."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from statistics import mode
from typing import NamedTuple, TypeVar

from django.db import connection

from memory.llm.faults import ModelError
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

    def check(done: int = 0, total: int | None = None, note: str = "") -> None:
        if stopped.is_set():
            raise Cancelled

    def do(item: Item) -> None:
        try:
            check()
            work(item, check)
        finally:
            connection.close()

    with ThreadPoolExecutor(threads) as pool:
        try:
            pending = {pool.submit(do, item) for item in items}
            while pending:
                report()
                finished, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
            report()
        finally:
            stopped.set()


class Attempts(NamedTuple):
    done: int
    failed: int
    reason: str
    """Why most of the failed ones did."""


def attempt_each(
    items: Sequence[Item], work: Callable[[Item], None], threads: int, progress: Progress, verb: str
) -> Attempts:
    """A `ModelError` fails only its item. `verb` names the done ones, as in `12 scored`."""
    done: list[Item] = []
    reasons: list[str] = []

    def attempt(item: Item, check: Progress) -> None:
        try:
            work(item)
        except ModelError as error:
            reasons.append(str(error))
        else:
            done.append(item)

    def report() -> None:
        progress(len(done) + len(reasons), len(items), f"{len(done):,} {verb}")

    work_through(items, attempt, threads, report)
    return Attempts(len(done), len(reasons), commonest(reasons))


def commonest(reasons: Sequence[str]) -> str:
    return mode(reasons) if reasons else ""
