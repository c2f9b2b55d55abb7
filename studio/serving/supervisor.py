"""Running the web server and the worker as children that start and stop together."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.db import connections

STOP_SECONDS = 5
STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
log = logging.getLogger(__name__)

Target = Callable[[], None]
Recovery = Callable[[int], None]
"""Takes the process id of a child that has died."""


class Children:
    def __init__(self) -> None:
        self.running: dict[BaseProcess, tuple[Target, Recovery | None]] = {}

    def start(self, name: str, target: Target, recover: Recovery | None = None) -> None:
        """A child that has a way to `recover` is started again when it dies."""
        connections.close_all()
        # Children share this process's memory until they write to it, as a collection would.
        gc.freeze()
        context = multiprocessing.get_context("fork")
        child = context.Process(target=_run, args=(target, os.getpid()), name=name)
        child.start()
        self.running[child] = target, recover

    def watch(self) -> str:
        """Wait until a child that is not to be restarted has died, and give its name."""
        while True:
            wait([child.sentinel for child in self.running], timeout=1)
            for child in [child for child in self.running if not child.is_alive()]:
                target, recover = self.running.pop(child)
                if recover is None:
                    return child.name
                log.warning(
                    "The %s died with status %s. Restarting it.", child.name, child.exitcode
                )
                time.sleep(1)
                recover(child.pid or 0)
                self.start(child.name, target, recover)

    def stop(self) -> None:
        for stop in STOP_SIGNALS:
            signal.signal(stop, signal.SIG_IGN)
        for child in self.running:
            child.terminate()
        for child in self.running:
            child.join(STOP_SECONDS)
            child.kill()


@contextmanager
def supervised() -> Iterator[Children]:
    """Ends quietly, with all children stopped, on Ctrl-C, SIGTERM or a closed terminal."""
    children = Children()
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.default_int_handler)
    try:
        yield children
    except KeyboardInterrupt:
        pass
    finally:
        children.stop()


def _run(target: Target, parent: int) -> None:
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.SIG_DFL)
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    target()


def _follow(parent: int) -> None:
    """A parent that is killed outright cannot stop its children, so they watch for that."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
