"""Label Studio, community edition: a task to a run, shown with the Paragraphs tag."""

import json
from collections.abc import Sequence
from typing import Any

from benchmarks.peers.tool import HOST, Tool
from tests.support.synthetic import Record

USER, PASSWORD, TOKEN = "bench@example.com", "bench-pass-1", "benchtoken"
CHOICES = ("fact", "repeat", "entity", "plan", "other")
FORM = f"""<View>
  <Choices name="category" toName="turns">
    {"".join(f'<Choice value="{choice}"/>' for choice in CHOICES)}
  </Choices>
  <Paragraphs name="turns" value="$turns" layout="dialogue"/>
</View>"""
TASKS_PER_UPLOAD = 100


class LabelStudio(Tool):
    name = "Label Studio"
    requirements = ("label-studio==1.23.2",)
    first_page = "/user/login/"
    reader = f"input[name={CHOICES[0]}]"
    blocked = ("**/heidi-tips*",)

    def command(self) -> Sequence[object]:
        address = ["--internal-host", HOST, "--port", self.port, "--no-browser"]
        account = ["--username", USER, "--password", PASSWORD, "--user-token", TOKEN]
        return [self.program("label-studio"), "start", *address, *account]

    def settings(self) -> dict[str, str]:
        return {
            "LABEL_STUDIO_BASE_DATA_DIR": str(self.data),
            "XDG_CONFIG_HOME": str(self.data / "config"),
            "XDG_DATA_HOME": str(self.data / "xdg"),
            "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
            "COLLECT_ANALYTICS": "false",
            "LATEST_VERSION_CHECK": "false",
            "FEATURE_FLAGS_OFFLINE": "true",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
        }

    def prepare(self, project: str, runs: Sequence[Record]) -> list[bytes]:
        self.client.headers["Authorization"] = f"Token {TOKEN}"
        settings = {"title": project, "label_config": FORM}
        self.project = self.call("POST", "/api/projects/", json=settings)["id"]
        tasks = [
            {"reward": run["reward"], "turns": list(map(_paragraph, run["messages"]))}
            for run in runs
        ]
        size = TASKS_PER_UPLOAD if len(tasks) > 2 * TASKS_PER_UPLOAD else len(tasks)
        return [json.dumps(tasks[at : at + size]).encode() for at in range(0, len(tasks), size)]

    def load(self, prepared: list[bytes]) -> None:
        for upload in prepared:
            files = {"file": ("runs.json", upload)}
            self.call("POST", f"/api/projects/{self.project}/import", files=files)

    def sign_in(self, page: Any) -> None:
        page.goto(self.url + self.first_page)
        page.fill("[name=email]", USER)
        page.fill("[name=password]", PASSWORD)
        page.click("button[type=submit]")
        page.wait_for_url(lambda url: "login" not in url, wait_until="commit")

    def run_url(self) -> str:
        task = self._tasks()["tasks"][0]["id"]
        return f"{self.url}/projects/{self.project}/data?task={task}"

    def press_label_key(self, page: Any, attempt: int) -> None:
        page.keyboard.press(str(attempt + 1))
        page.wait_for_function(f"document.querySelector('input[name={CHOICES[attempt]}]')?.checked")

    def count_failures(self) -> int:
        return self._tasks(("reward", "equal", "Number", 0))["total"]

    def count_matches(self, phrase: str) -> int:
        return self._tasks(("turns", "contains", "String", phrase))["total"]

    def _tasks(self, *conditions: tuple[str, str, str, Any]) -> Any:
        items = [
            {"filter": f"filter:tasks:data.{field}", "operator": how, "type": kind, "value": value}
            for field, how, kind, value in conditions
        ]
        query = json.dumps({"filters": {"conjunction": "and", "items": items}})
        parameters = {"project": self.project, "page_size": 30, "query": query}
        return self.call("GET", "/api/tasks/", params=parameters)


def _paragraph(message: Record) -> dict[str, str]:
    text = (message["content"] or "") + str(message.get("tool_calls") or "")
    return {"author": message["role"], "text": text}
