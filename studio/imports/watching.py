"""Following a folder in which an evaluation is running, and importing what changes there."""

import logging
import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from django import db
from django.conf import settings

from memory.files.disk import printable
from memory.files.sources import CLUTTER
from memory.store.batches import name_after
from studio.imports.enqueue import changes_job
from studio.jobs.models import Job
from studio.jobs.queue import start

QUIET_SECONDS = 1.0
"""A file is read once it has been left alone for this long, so that it is seldom half written."""
LONGEST_WAIT_SECONDS = 10.0
"""One that never rests is read all the same."""
TICK_MILLISECONDS = 250
NEVER_LOGS = (
    *(".log", ".out", ".cast", ".pane", ".diff", ".patch"),
    *(".tmp", ".part", ".lock", ".swp", "~"),
)
log = logging.getLogger(__name__)


class FolderWatcher:
    """Makes one job at a time, so that changes pile up, and not jobs, when imports lag."""

    def __init__(self, path: Path, first: Job) -> None:
        self.path, self.first = path, first
        self.folder = path if path.is_dir() else path.parent
        self.home = settings.HOME.resolve()
        self.jobs = [first]
        """The one that was started last, after those whose ends have not been seen."""
        self.batch = ""
        self.pending: dict[Path, tuple[float, float]] = {}
        """When each file first and last changed, since it was read."""

    def follow(self, stop: threading.Event | None = None) -> None:
        from watchfiles import watch

        changes = watch(
            self.folder,
            watch_filter=None,
            debounce=TICK_MILLISECONDS,
            rust_timeout=TICK_MILLISECONDS,
            yield_on_timeout=True,
            stop_event=stop,
            recursive=self.path == self.folder,
            ignore_permission_denied=True,
        )
        for tick, changed in enumerate(changes):
            if not tick:
                self.note(self._changed_meanwhile())
            # A folder counts only if it is new: it is also "modified" by each file added to it.
            paths = ((change.name, Path(name)) for change, name in changed)
            self.note(path for change, path in paths if change == "added" or path.is_file())
            try:
                self.import_settled()
            except Job.DoesNotExist:
                log.info("%s is no longer watched, as its project was deleted", self.path)
                return
            except db.Error as error:
                log.warning("Changes in %s wait until the database is back: %s", self.path, error)
                db.connection.close()

    def note(self, paths: Iterable[Path]) -> None:
        now = time.monotonic()
        for path in filter(self._matters, paths):
            self.pending[path] = self.pending.get(path, (now,))[0], now

    def import_settled(self) -> None:
        now = time.monotonic()
        settled = [
            path
            for path, (first, last) in self.pending.items()
            if now - last >= QUIET_SECONDS or now - first >= LONGEST_WAIT_SECONDS
        ]
        if not settled or self._is_reading():
            return
        names = [str(printable(path.relative_to(self.folder).as_posix())) for path in settled]
        self._forget_jobs(set(names))
        job = changes_job(self.first, self.path, names, self.batch or name_after(self.path.name))
        self.jobs.append(start(job))
        for path in settled:
            del self.pending[path]

    def _is_reading(self) -> bool:
        self.first.refresh_from_db()
        self.batch = self.batch or next(iter(self.first.result.get("batches", ())), "")
        reading = (Job.State.QUEUED, Job.State.RUNNING)
        return Job.objects.filter(pk=self.jobs[-1].pk, state__in=reading).exists()

    def _forget_jobs(self, names: set[str]) -> None:
        """Or they would fill the list. One stays while it reports a file that is still at fault."""
        earlier = Job.objects.filter(pk__in=[job.pk for job in self.jobs]).exclude(pk=self.first.pk)
        self.jobs = []
        for job in earlier.order_by("pk"):
            at_fault = {note["file"] for note in job.result.get("rejected", ())}
            if job.state == Job.State.DONE and at_fault <= names:
                job.delete()
            else:
                self.jobs.append(job)

    def _matters(self, path: Path) -> bool:
        if self.path != self.folder:
            return path == self.path or path.suffix == ".json"
        is_ours = path.is_relative_to(self.home)
        is_clutter = not CLUTTER.isdisjoint(path.relative_to(self.folder).parts)
        return not (is_ours or is_clutter or path == self.folder or path.name.endswith(NEVER_LOGS))

    def _changed_meanwhile(self) -> Iterable[Path]:
        """Between the first import's start and the start of watching."""
        for folder, folders, files in os.walk(self.folder):
            is_deep = self.path == self.folder
            folders[:] = [name for name in folders if is_deep and name not in CLUTTER]
            for path in (Path(folder, name) for name in files):
                with suppress(OSError):
                    if path.stat().st_ctime >= self.first.created_at.timestamp():
                        yield path


def watch_all(watchers: list[FolderWatcher]) -> None:
    """Returns only if one of them fails, so that `serve` never just seems to be watching."""
    with ThreadPoolExecutor(len(watchers)) as pool:
        stop = threading.Event()
        following = [pool.submit(watcher.follow, stop) for watcher in watchers]
        try:
            for ended in as_completed(following):
                ended.result()
        finally:
            stop.set()
    threading.Event().wait()
