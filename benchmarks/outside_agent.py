"""Runs a real agent, unchanged, through the gateway, and then replays the recorded run.

    npm install --prefix /tmp/agents @anthropic-ai/claude-code @openai/codex
    python -m benchmarks.outside_agent /tmp/agents/node_modules/.bin/claude    # or codex, or mini

The agent really runs its commands, in a scratch folder, so the model is scripted: it reads ten
files, asks memory for a value that has left its context, and answers with what memory gave. The
server enforces the providers' rules. The agent gets a new home folder and no telemetry.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.installation import installed
from tests.support.memory_model import service_report
from tests.support.model_server import Answer, ModelServer, call
from tests.support.strict_server import StrictServer

FILES = 10
BUDGET = {"trigger_tokens": 600, "window_tokens": 1200, "page_tokens": 500, "tail_tokens": 200}
MEMORY = {"policy": "sam", "recall": "fold", "reminders": "selective"}
TASK = "Read every report, then tell me the port of svc-01x."


class Client(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]
    shell: Callable[[str], Answer]
    finish: Callable[[str], Answer] = Answer


def claude(url: str, token: str) -> Client:
    quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"]
    return Client(
        ["--print", TASK, "--allowedTools", "Bash(cat:*)"],
        {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": token, **dict.fromkeys(quiet, "1")},
        lambda command: call("Bash", command=command),
    )


def codex(url: str, token: str) -> Client:
    settings = [
        *("model_provider=cuebook", "model_providers.cuebook.name=Cuebook"),
        "model_providers.cuebook.env_key=CUEBOOK_TOKEN",
        f"model_providers.cuebook.base_url={url}/v1",
        *("analytics.enabled=false", "feedback.enabled=false", "otel.metrics_exporter=none"),
        *("check_for_update_on_startup=false", "features.plugins=false", "features.apps=false"),
    ]
    options = [part for setting in settings for part in ("-c", setting)]
    return Client(
        [*options, "exec", "--skip-git-repo-check", TASK],
        {"CUEBOOK_TOKEN": token},
        lambda command: call("exec_command", cmd=command),
    )


def mini(url: str, token: str) -> Client:
    """mini-swe-agent, from `pip install mini-swe-agent`."""
    return Client(
        ["--model", "openai/any", "--task", TASK, "--yolo", "--exit-immediately"],
        {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": token,
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
        lambda command: call("bash", command=command),
        lambda said: call(
            "bash", command=f"echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; echo {said}"
        ),
    )


CLIENTS = {"claude": claude, "codex": codex, "mini": mini}


def script(model: ModelServer, client: Client) -> None:
    def answer(request: dict) -> Answer:
        recalled = json.dumps((request.get("messages") or request["input"])[-1])
        [port] = set(re.findall(r"svc-01x listens on port (\d+)", recalled))
        return client.finish(f"The port is {port}.")

    model.script(*(client.shell(f"cat report-{number}.txt") for number in range(1, FILES + 1)))
    model.script(call("memory", pages=[1], goal="Which port does svc-01x listen on?"), answer)


def run_agent(program: Path, client: Client, scratch: Path) -> str:
    home, folder = scratch / "agent-home", scratch / "task"
    home.mkdir()
    folder.mkdir()
    for number in range(1, FILES + 1):
        (folder / f"report-{number}.txt").write_text(service_report(number))
    return subprocess.check_output(
        [program, *client.arguments],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(home), **client.environment},
        stdin=subprocess.DEVNULL,
        text=True,
        timeout=300,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help=f"the path of {', '.join(CLIENTS)}")
    program = parser.parse_args().program.absolute()
    with (
        tempfile.TemporaryDirectory() as scratch,
        StrictServer() as model,
        installed(Path(scratch)) as cuebook,
    ):
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        token = cuebook.json("token", "agent", "--project", "live")["token"]
        browser = cuebook.serve().browser()
        browser.post("/projects/live/replays/", data=BUDGET | MEMORY)
        browser.post("/projects/live/gateway/", data={"mode": "project"})
        client = CLIENTS[program.name](f"{cuebook.url}/gateway/live/ports", token)
        script(model, client)
        printed = run_agent(program, client, Path(scratch))

        [run] = browser.get("/api/v1/runs/").json()["results"]
        live = browser.get(f"/api/v1/runs/{run['id']}/memory/").json()
        cuebook.json("replay", "--project", "live")
        again = browser.get(f"/api/v1/runs/{run['id']}/memory/").json()
        print("The agent gave the report's port:", "The port is 8101." in printed)
        print(f"{run['turn_count']} turns recorded for {len(model.requests)} model calls")
        print(
            "Live:", {kind: len(found) for kind, found in live.items() if isinstance(found, list)}
        )
        print("Requests that the server refused:", model.broken_rules)
        print("The replay gives the same pages and cues:", cues(live) == cues(again))


def cues(memory: dict) -> list[tuple]:
    return [(page["first_turn"], page["last_turn"], page["cue"]) for page in memory["pages"]]


if __name__ == "__main__":
    main()
