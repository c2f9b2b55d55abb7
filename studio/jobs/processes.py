"""The processes that do a worker's jobs. Unlike a thread, a process can be killed.

    worker (threads: Celery, heartbeat, one watching each job)
      fork server (one thread, no connections)
        job processes, started on demand and ended when idle

A fork of the worker itself would inherit its other threads' locks and SQLite's open files.
"""

import logging
import os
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

    def __init__(self) -> None:
        db.connections.close_all()
        self._requests, theirs = socket.socketpair()
        self._server = _fork(partial(_serve_forks, theirs), unused=self._requests)
        os.setpgid(self._server, self._server)
        theirs.close()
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

    def end_idle(self) -> None:
        """Give back the memory that jobs have used."""
        with self._lock:
            for process in self._idle:
                if process.has_died() or time.monotonic() - process.used_at > IDLE_SECONDS:
                    process.kill()
            self._idle = [process for process in self._idle if process.is_alive]

    def wait(self) -> None:
        """Until the fork server has died."""
        os.waitpid(self._server, 0)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._server, signal.SIGKILL)

    def _start(self) -> JobProcess:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
            connection = Connection(ours.detach())
        return JobProcess(connection)


def _fork(target: Callable[[], None], unused: socket.socket) -> int:
    if pid := os.fork():
        return pid
    try:
        unused.close()
        target()
    except Exception:
        log.exception("A process of the worker failed")
    finally:
        os._exit(0)


def _serve_forks(requests: socket.socket) -> None:
    os.setpgid(0, 0)
    # A service manager signals every process, and this one must outlive the worker.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then reaps the children.
    try:
        while descriptors := socket.recv_fds(requests, 1, 1)[1]:
            with Connection(descriptors[0]) as connection:
                os.set_inheritable(connection.fileno(), False)
                _fork(partial(_do_jobs, connection), unused=requests)
    finally:
        # The worker is gone. A job that is stuck could not notice that for itself.
        os.killpg(0, signal.SIGKILL)


def _do_jobs(worker: Connection) -> None:
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    os.nice(NICENESS)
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
