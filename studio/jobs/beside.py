"""Running a job's generator on another core, while the job deals with what it has yielded."""

import os
import pickle
import socket
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from memory.errors import Refused
from memory.progress import Progress
from studio.jobs.models import Job
from studio.system.cores import usable_cores

Item = TypeVar("Item")

AHEAD_BYTES = 8 * 2**20
"""How much may wait to be taken: more than an import stores in one transaction."""
REPORT_SECONDS = 0.1
DIED = "A process of this job died. Check that the machine has enough memory, then try again."

_fork_server: socket.socket | None = None
_unsent = bytearray()


def use_fork_server(requests: socket.socket | None) -> None:
    """Say where this process may ask for another. The web server may not."""
    global _fork_server
    _fork_server = requests


def can_run_beside() -> bool:
    return _fork_server is not None and usable_cores() > 1


def is_ahead() -> bool:
    """For the generator: whether what it has yielded is waiting for the job to take it."""
    return bool(_unsent)


def run_beside(
    generate: Callable[[Job, Progress], Iterator[Item]], job: Job, progress: Progress
) -> Iterator[Item]:
    """What `generate(job, progress)` yields or raises. It and its items must be picklable."""
    assert _fork_server
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as stream:
        with theirs:
            socket.send_fds(_fork_server, [b"+"], [theirs.fileno()])
        ours.sendall(pickle.dumps((generate, job, tempfile.tempdir)))
        while (message := _receive(stream))[0] != "end":
            kind, value = message
            if kind == "error":
                raise value
            if kind == "item":
                yield value
            else:
                progress(*value)


def _receive(stream: Any) -> Any:
    try:
        return pickle.load(stream)
    except (EOFError, ConnectionError, pickle.UnpicklingError):
        raise Refused(DIED) from None


def generate_for(asker: socket.socket) -> None:
    """The other process's side. It ends when the asker closes the socket, or dies."""
    generate, job, tempfile.tempdir = pickle.load(asker.makefile("rb"))
    watcher = threading.Thread(target=_end_with, args=(asker,), daemon=True)
    watcher.start()
    outbox, reported_at = _ResultQueue(asker), 0.0

    def report(done: int, total: int | None = None, note: str = "") -> None:
        nonlocal reported_at
        if done == total or time.monotonic() - reported_at >= REPORT_SECONDS:
            reported_at = time.monotonic()
            outbox.put(("progress", (done, total, note)))

    try:
        for item in generate(job, report):
            outbox.put(("item", item))
        outbox.put(("end", None))
    except Exception as error:
        error.add_note(traceback.format_exc())
        outbox.put(("error", error))
    watcher.join()


def _end_with(asker: socket.socket) -> None:
    with suppress(ConnectionError):
        asker.recv(1)
    os._exit(0)


class _ResultQueue:
    """A socket holds too little for the generator to get ahead, so a thread does the sending."""

    def __init__(self, receiver: socket.socket) -> None:
        self._receiver = receiver
        self._changed = threading.Condition()
        threading.Thread(target=self._send, daemon=True).start()

    def put(self, message: object) -> None:
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._changed:
            _unsent.extend(pickled)
            self._changed.notify()
            self._changed.wait_for(lambda: len(_unsent) < AHEAD_BYTES)

    def _send(self) -> None:
        with suppress(ConnectionError):
            while True:
                with self._changed:
                    self._changed.wait_for(is_ahead)
                    taken = bytes(_unsent)
                    _unsent.clear()
                    self._changed.notify()
                self._receiver.sendall(taken)
