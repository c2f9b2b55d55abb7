"""Potato, which reads a file into memory as it starts: an item to a run, a step to a message."""

import json
from collections.abc import Sequence
from typing import Any

from benchmarks.peers.tool import HOST, Tool
from tests.support.synthetic import Record, write_lines

ADMIN_KEY = "bench-admin-key"
CONFIGURATION = {
    "annotation_task_name": "Runs",
    "task_dir": ".",
    "output_annotation_dir": "labels",
    "data_files": ["runs.jsonl"],
    "item_properties": {"id_key": "id", "text_key": "text"},
    "admin_api_key": ADMIN_KEY,
    "require_password": False,
    "user_config": {"allow_all_users": True},
    "instance_display": {"fields": [{"key": "steps", "type": "cot_trace"}]},
    "annotation_schemes": [
        {
            "annotation_type": "process_reward",
            "name": "label",
            "description": "The first error",
            "steps_key": "steps",
            "mode": "first_error",
            "inline_with_trace": True,
        }
    ],
}


class Potato(Tool):
    name = "Potato"
    requirements = ("potato-annotation==2.12.1",)
    imports = False

    def command(self) -> Sequence[object]:
        return [self.program("potato"), "start", "config.yaml", "--host", HOST, "-p", self.port]

    def prepare(self, project: str, runs: Sequence[Record]) -> None:
        # Only `text` is searched. Giving it to the long run too would slow that page down.
        write_lines(self.data / "runs.jsonl", (_item(run, len(runs) > 1) for run in runs))
        (self.data / "config.yaml").write_text(json.dumps(CONFIGURATION))

    def sign_in(self, page: Any) -> None:
        page.request.post(f"{self.url}/auth", form={"email": "bench", "action": "login"})

    def run_url(self) -> str:
        return f"{self.url}/annotate"

    def count_matches(self, phrase: str) -> int:
        """It looks for the words anywhere in a run, and names no turn."""
        headers = {"X-API-Key": ADMIN_KEY}
        found = self.call("GET", "/admin/api/search", params={"q": phrase}, headers=headers)
        return len(found["results"])


def _item(run: Record, searchable: bool) -> Record:
    steps = [
        {
            "speaker": said["role"],
            "text": (said["content"] or "") + str(said.get("tool_calls") or ""),
        }
        for said in run["messages"]
    ]
    text = "\n".join(step["text"] for step in steps) if searchable else run["id"]
    return {"id": run["id"], "text": text, "steps": steps}
