"""Cuebook from this checkout, on its embedded database and broker."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.peers.tool import Tool
from tests.support.corpus import CHECKOUT
from tests.support.synthetic import Record


class Cuebook(Tool):
    """Lists and searches are timed on whole pages, since that is where a hit names its turn."""

    name = "Cuebook"
    database = ""
    checkout = CHECKOUT

    @property
    def executable(self) -> Sequence[str]:
        return sys.executable, str(self.checkout / "manage.py")

    def install(self) -> None:
        pass

    def command(self) -> Sequence[object]:
        return [*self.executable, "serve", "--port", self.port, "--no-browser"]

    def settings(self) -> dict[str, str]:
        return {
            "CUEBOOK_HOME": str(self.data),
            "DATABASE_URL": self.database,
            "PYTHONPATH": str(self.checkout),
        }

    def manage(self, *arguments: Any) -> Any:
        command = [*self.executable, *map(str, arguments), "--json"]
        return json.loads(subprocess.check_output(command, env=os.environ | self.settings()))

    def join(self, project: str) -> None:
        """Sign the client in, for pages and for the API."""
        self.project = project
        token = self.manage("token", "bench", "--project", project, "--role", "owner")["token"]
        self.client.headers["Authorization"] = f"Bearer {token}"
        self.client.get(self._link())

    def prepare(self, project: str, runs: Sequence[Record]) -> bytes:
        self.join(project)
        return "\n".join(map(json.dumps, runs)).encode()

    def load(self, prepared: bytes) -> None:
        """A job that is `waiting` has stored every run, and its parts look for findings."""
        path = f"/api/v1/runs/?project={self.project}&replay=false"
        self.answer = self.call("POST", path, content=prepared)
        self._wait_while("queued", "running")

    def settle(self) -> None:
        self._wait_while("waiting")
        self.run_id = self.answer.get("result", self.answer)["runs"][0]

    def _wait_while(self, *states: str) -> None:
        while self.answer.get("state") in states:
            time.sleep(0.1)
            self.answer = self.call("GET", f"/api/v1/jobs/{self.answer['id']}/")

    def replay(self) -> None:
        self.manage("replay", "--project", self.project)

    def sign_in(self, page: Any) -> None:
        # People open runs that have been replayed, and those pages hold more.
        self.replay()
        page.goto(self.url + self._link())

    def run_url(self) -> str:
        return f"{self.url}/runs/{self.run_id}/?turn=0"

    def press_label_key(self, page: Any, attempt: int) -> None:
        with page.expect_response("**/labels/"):
            page.keyboard.press(str(attempt + 1))
        page.locator("#saved.saved").wait_for()

    def count_failures(self) -> int:
        return self.count_listed(r"Failed <span>([\d,]+)", outcome="failure")

    def count_matches(self, phrase: str) -> int:
        return self.count_listed(r"([\d,]+) runs? match", q=phrase)

    def count_listed(self, pattern: str, **filters: str) -> int:
        page = self.client.get(f"/projects/{self.project}/", params=filters).raise_for_status()
        found = re.search(pattern, page.text)
        return int(found[1].replace(",", "")) if found else 0

    def _link(self) -> str:
        return urlsplit(self.manage("login", "bench")["url"]).path


class OtherCuebook(Cuebook):
    """From another checkout, such as the last release's, with this one's packages."""

    name = "Other Cuebook"

    def __init__(self, scratch: Path, checkout: Path) -> None:
        super().__init__(scratch)
        self.checkout = checkout.resolve()
