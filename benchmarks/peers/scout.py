"""Inspect Scout's transcript database. Its viewer searches one transcript at a time, so a search
of all of them is a scan with its `grep_scanner`."""

import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.peers.tool import HOST, Tool
from tests.support.synthetic import Record


class Scout(Tool):
    name = "Scout"
    requirements = ("inspect-scout==0.7.1", "openai")
    only_rows = ("import", "import_many", "search", "disk")

    def command(self) -> Sequence[object]:
        server = Path(__file__).with_name("scout_server.py")
        return [self.program("python"), "-I", server, HOST, self.port]

    def settings(self) -> dict[str, str]:
        return {"XDG_DATA_HOME": str(self.data / "xdg"), "XDG_CACHE_HOME": str(self.data / "xdg")}

    def prepare(self, project: str, runs: Sequence[Record]) -> bytes:
        self.project = project
        return json.dumps(runs).encode()

    def load(self, prepared: bytes) -> None:
        self.call("POST", f"/{self.project}", content=prepared)

    def count_matches(self, phrase: str) -> int:
        return self.call("GET", f"/{self.project}", params={"phrase": phrase})
