"""What the benchmark needs of a tool, and the handling of its server."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import httpx
import psutil

from tests.support.installation import free_port
from tests.support.synthetic import Record

HOST = "127.0.0.1"
MEGABYTE = 1_000_000
PATIENCE = 900
IDLE_SECONDS, IDLE_LOAD = 5, 0.1


class Unable(Exception):
    """The tool does not do this, or the benchmark does not make it."""


class Tool:
    name: ClassVar[str]
    requirements: ClassVar[Sequence[str]] = ()
    first_page: ClassVar[str] = "/"
    imports: ClassVar[bool] = True
    """False for a viewer of files, whose `load` only writes them."""
    holds_many: ClassVar[bool] = True
    """Whether it is given the 100,000 turns."""
    only_rows: ClassVar[Sequence[str]] = ()
    """For a library without pages, the rows that apply."""
    reader: ClassVar[str] = "body"
    """Selects something that a run's page has only once it shows the run."""
    blocked: ClassVar[Sequence[str]] = ()
    """Routes of its own that would fetch from the internet."""

    def __init__(self, scratch: Path) -> None:
        folder = scratch / self.name.lower().replace(" ", "-")
        self.environment, self.data, self.log = folder / "venv", folder / "data", folder / "log"
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.client = httpx.Client(
            base_url=self.url,
            timeout=PATIENCE,
            trust_env=False,
            # Some of the servers drop an idle connection just as it is used again.
            limits=httpx.Limits(keepalive_expiry=0.3),
        )
        self.server: subprocess.Popen[bytes] | None = None
        folder.mkdir(parents=True, exist_ok=True)

    def program(self, name: str) -> Path:
        return self.environment / "bin" / name

    def install(self) -> None:
        if not (done := self.environment / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", self.environment], check=True)
            subprocess.run([self.program("pip"), "install", "-q", *self.requirements], check=True)
            done.touch()

    def empty(self) -> None:
        self.stop()
        shutil.rmtree(self.data, ignore_errors=True)
        self.data.mkdir()

    def start(self) -> None:
        """Returns once the first page is served."""
        with self.log.open("ab") as log:
            self.server = subprocess.Popen(
                [str(word) for word in self.command()],
                env=os.environ | self.settings(),
                cwd=self.data,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + PATIENCE
        while self.server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.client.get(self.first_page, follow_redirects=True).is_success:
                    return
            time.sleep(0.02)
        raise RuntimeError(f"{self.name} did not start. See {self.log}.")

    def stop(self) -> None:
        if self.server is None:
            return
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            self.server.terminate()
            self.server.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(self.server.pid, signal.SIGKILL)
        self.server.wait()
        self.server = None

    def memory(self) -> float:
        """Proportional set size of all its processes, in MB."""
        return sum(process.memory_full_info().pss for process in self._processes()) / MEGABYTE

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:2])
        return total

    def wait_until_idle(self) -> None:
        """Work in the background would slow the next row, and count as idle memory."""
        before, deadline = -IDLE_SECONDS, time.monotonic() + PATIENCE
        while abs((now := self.cpu_seconds()) - before) > IDLE_SECONDS * IDLE_LOAD:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self.name} never came to rest. See {self.log}.")
            before = now
            time.sleep(IDLE_SECONDS)

    def _processes(self) -> list[psutil.Process]:
        assert self.server
        root = psutil.Process(self.server.pid)
        return [root, *root.children(recursive=True)]

    def disk(self) -> float:
        files = (path for path in self.data.rglob("*") if path.is_file())
        return sum(file.stat().st_size for file in files) / MEGABYTE

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self.client.request(method, path, **options).raise_for_status().json()

    # What each tool says for itself.

    def command(self) -> Sequence[object]:
        raise NotImplementedError

    def settings(self) -> dict[str, str]:
        return {}

    def prepare(self, project: str, runs: Sequence[Record]) -> Any:
        """Untimed: make the project, and convert the runs into what `load` takes."""
        raise NotImplementedError

    def load(self, prepared: Any) -> None:
        """Returns once every turn can be queried."""
        raise NotImplementedError

    def settle(self) -> None:
        """Untimed: wait for whatever the tool goes on doing once the turns can be queried."""

    def sign_in(self, page: Any) -> None:
        """Leave the cookies that `run_url` needs."""

    def run_url(self) -> str:
        """The page of the first run of the latest project."""
        raise NotImplementedError

    def press_label_key(self, page: Any, attempt: int) -> None:
        """Returns once the page shows the label."""
        raise Unable

    def count_failures(self) -> int:
        """Fetch the first page of the latest project's failed runs."""
        raise Unable

    def count_matches(self, phrase: str) -> int:
        raise Unable
