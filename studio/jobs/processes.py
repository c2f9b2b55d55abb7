"""The processes that do a worker's jobs. Unlike a thread, a process can be killed.

    worker (threads: Celery, heartbeat, one watching each job)
      fork server (one thread, no connections)
        job processes, started on demand and ended when idle
        processes that a job asks for, to run a generator beside it

A fork of the worker itself would inherit its other threads' locks and SQLite's open files.
"""

import logging
import os
import select
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection

from django import db

from studio.jobs.beside import generate_for, use_fork_server
from studio.jobs.models import Job
from studio.jobs.running import perform

PULSE_SECONDS = 1
IDLE_SECONDS = 5
NICENESS = 5
"""Pages come first when jobs fill every core."""
log = logging.getLogger(__name__)


class JobProcess:
    """The worker's end of one process. Using a dead one raises `EOFError` or `OSError`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pid, self._scratch = connection.recv()
        self.is_alive = True
        self.used_at = time.monotonic()

    def give(self, job: Job) -> None:
        self._connection.send(job)

    def is_busy(self) -> bool | None:
        """What it says within a pulse or two, or None if it does not answer."""
        return self._connection.recv() if self._connection.poll(2 * PULSE_SECONDS) else None

    def has_died(self) -> bool:
        """For an idle process, which sends nothing but the end of its connection."""
        return self._connection.poll()

    def kill(self) -> None:
        """Returns once it is dead and its temporary files are gone."""
        self.is_alive = False
        with suppress(EOFError, OSError):
            # Reading first, since the id of a process that has died may be another's by now.
            while self._connection.poll():
                self._connection.recv()
            os.kill(self._pid, signal.SIGKILL)
            while True:
                self._connection.recv()
        self._connection.close()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)


class JobProcesses:
    """Make it before the worker starts its threads."""

    def __init__(self, niceness: int = NICENESS) -> None:
        db.connections.close_all()
        self._requests, theirs = socket.socketpair()
        # Jobs ask by a socket of their own, so that the first still closes with the worker.
        self.for_jobs, from_jobs = socket.socketpair()
        serve = partial(_serve_forks, theirs, from_jobs, self.for_jobs, niceness)
        self._server = _fork(serve, self._requests)
        os.setpgid(self._server, self._server)
        theirs.close()
        from_jobs.close()
        self._idle: list[JobProcess] = []
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[JobProcess]:
        """Processes are used again, since an import can have thousands of short parts."""
        self.end_idle()
        with self._lock:
            process = self._idle.pop() if self._idle else self._start()
        try:
            yield process
        except BaseException:
            process.kill()
            raise
        if process.is_alive:
            process.used_at = time.monotonic()
            with self._lock:
                self._idle.append(process)

    def end_idle(self, after: float = IDLE_SECONDS) -> None:
        """Give back the memory that jobs have used."""
        with self._lock:
            for process in self._idle:
                if process.has_died() or time.monotonic() - process.used_at >= after:
                    process.kill()
            self._idle = [process for process in self._idle if process.is_alive]

    def wait(self) -> None:
        """Until the fork server has died."""
        os.waitpid(self._server, 0)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._server, signal.SIGKILL)

    def close(self) -> None:
        """Once they have been killed, and nothing is borrowed."""
        self.end_idle(after=0)
        self._requests.close()
        self.for_jobs.close()

    def _start(self) -> JobProcess:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
            connection = Connection(ours.detach())
        return JobProcess(connection)


def _fork(target: Callable[[], None], *unused: socket.socket) -> int:
    if pid := os.fork():
        return pid
    try:
        for one in unused:
            one.close()
        target()
    except Exception:
        log.exception("A process of the worker failed")
    finally:
        os._exit(0)


def _serve_forks(
    requests: socket.socket, from_jobs: socket.socket, for_jobs: socket.socket, niceness: int
) -> None:
    os.setpgid(0, 0)
    os.nice(niceness)
    # A service manager signals every process, and this one must outlive the worker.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then reaps the children.
    use_fork_server(for_jobs)
    try:
        while True:
            ready = select.select([requests, from_jobs], [], [])[0][0]
            if not (descriptors := socket.recv_fds(ready, 1, 1)[1]):
                break
            with socket.socket(fileno=descriptors[0]) as asker:
                asker.set_inheritable(False)
                target = _do_jobs if ready is requests else generate_for
                _fork(partial(target, asker), requests, from_jobs)
    finally:
        # The worker is gone. A job that is stuck could not notice that for itself.
        os.killpg(0, signal.SIGKILL)


def _do_jobs(asker: socket.socket) -> None:
    worker = Connection(asker.detach())
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    # On a full disk it shares the worker's folder, so that the job can fail with that reason.
    scratch = ""
    with suppress(OSError):
        scratch = tempfile.tempdir = tempfile.mkdtemp()
    with suppress(EOFError, ConnectionError):
        worker.send((os.getpid(), scratch))
        while True:
            job = worker.recv()
            with _pulsing(worker):
                try:
                    perform(job)
                except db.Error as error:
                    log.warning("Job %s waits until the database is back: %s", job.pk, error)
                db.connection.close()
            worker.send(False)


@contextmanager
def _pulsing(worker: Connection) -> Iterator[None]:
    """Say "busy" from a thread, which falls silent if C code never gives up the interpreter."""
    finished = threading.Event()

    def pulse() -> None:
        with suppress(ConnectionError):
            while not finished.wait(PULSE_SECONDS):
                worker.send(True)

    thread = threading.Thread(target=pulse, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
