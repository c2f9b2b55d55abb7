"""Inspect's log viewer, which only reads: an `.eval` log to a project, a sample to a run."""

import json
import subprocess
from collections.abc import Sequence

from benchmarks.peers.tool import HOST, Tool
from tests.support.synthetic import Record

WRITE_LOG = """
import json, sys
from inspect_ai.log import *
from inspect_ai.tool import ToolCall

def message(said):
    calls = [
        ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in said.get("tool_calls") or ()
    ]
    return said | {"content": said["content"] or ""} | ({"tool_calls": calls} if calls else {})

samples = [
    EvalSample(id=number, epoch=1, input="", target="", messages=[*map(message, run["messages"])])
    for number, run in enumerate(json.load(sys.stdin), 1)
]
spec = EvalSpec(
    created="2026-01-01T00:00:00Z", task="runs", model="none", dataset={}, config=EvalConfig()
)
write_eval_log(EvalLog(status="success", eval=spec, samples=samples), sys.argv[1])
"""


class Inspect(Tool):
    name = "Inspect"
    requirements = ("inspect-ai==0.3.298",)
    imports = holds_many = False

    def command(self) -> Sequence[object]:
        address = ["--host", HOST, "--port", self.port]
        return [self.program("inspect"), "view", "start", *address, "--log-dir", self.data]

    def prepare(self, project: str, runs: Sequence[Record]) -> None:
        self.file = f"{project}.eval"
        command = [self.program("python"), "-c", WRITE_LOG, self.data / self.file]
        subprocess.run(command, input=json.dumps(runs), text=True, check=True)

    def run_url(self) -> str:
        return f"{self.url}/#/logs/{self.file}/samples/sample/1/1/messages"
