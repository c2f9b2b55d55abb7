"""The limit on requests open to one server, for a process or for all of a worker's processes."""

import fcntl
import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from memory.llm.spec import ModelSpec

POLL_SECONDS = 0.02
_semaphores: dict[str, threading.Semaphore] = {}
_shared_folder: Path | None = None


def share_slots(folder: Path) -> None:
    """Make this process and its forks keep to one limit, through locks on files in `folder`."""
    global _shared_folder
    _shared_folder = folder


@contextmanager
def slot(spec: ModelSpec) -> Iterator[None]:
    """Wait until fewer than `spec.concurrency` requests are open."""
    server = hashlib.sha256(f"{spec.url} {spec.key} {spec.concurrency}".encode()).hexdigest()
    with (
        _semaphores.setdefault(server, threading.Semaphore(spec.concurrency)),
        _lock_one(_shared_folder / server, spec.concurrency) if _shared_folder else nullcontext(),
    ):
        yield


def _lock_one(stem: Path, count: int) -> IO[str]:
    """File locks, because a process that is killed would never release a semaphore."""
    # Only the head of the line polls, so a busy job cannot keep taking its own slot back.
    with stem.open("w") as line:
        fcntl.flock(line, fcntl.LOCK_EX)
        while True:
            for number in range(count):
                file = stem.with_suffix(f".{number}").open("w")
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    file.close()
                else:
                    return file
            time.sleep(POLL_SECONDS)
