"""Runs mini-swe-agent, unchanged, through the gateway, and then replays the recorded run.

    python -m venv /tmp/mini && /tmp/mini/bin/pip install mini-swe-agent
    python -m benchmarks.outside_agent /tmp/mini/bin/mini

The agent really runs its commands, in a scratch folder, so the model is scripted: it reads ten
files, asks memory for a value that has left its context, and writes down what memory answers.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

from tests.support.installation import installed
from tests.support.memory_model import service_report
from tests.support.model_server import Answer, ModelServer, call

FILES = 10
BUDGET = {"trigger_tokens": 600, "window_tokens": 1200, "page_tokens": 500, "tail_tokens": 200}
MEMORY = {"policy": "sam", "recall": "fold", "reminders": "selective"}
TASK = "Read every report, then write the port of svc-01x to port.txt."


def write_port(request: dict) -> Answer:
    [port] = set(re.findall(r"svc-01x listens on port (\d+)", request["messages"][-1]["content"]))
    return call("bash", command=f"echo {port} > port.txt")


def script() -> list:
    return [
        *(call("bash", command=f"cat report-{number}.txt") for number in range(1, FILES + 1)),
        call("memory", pages=[1], goal="Which port does svc-01x listen on?"),
        write_port,
        call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
    ]


def run_agent(mini: Path, folder: Path, base_url: str, token: str) -> None:
    folder.mkdir()
    for number in range(1, FILES + 1):
        (folder / f"report-{number}.txt").write_text(service_report(number))
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "OPENAI_BASE_URL": base_url,
        "OPENAI_API_KEY": token,
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    command = [mini, "--model", "openai/any", "--task", TASK, "--yolo", "--exit-immediately"]
    subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mini", type=Path, help="the `mini` command")
    mini = parser.parse_args().mini.absolute()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ModelServer(*script()) as model,
        installed(Path(scratch)) as cuebook,
    ):
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        token = cuebook.json("token", "mini", "--project", "live")["token"]
        browser = cuebook.serve().browser()
        browser.post("/projects/live/replays/", data=BUDGET | MEMORY)
        browser.post("/projects/live/gateway/", data={"mode": "project"})
        folder = Path(scratch) / "task"
        run_agent(mini, folder, f"{cuebook.url}/gateway/live/ports/v1", token)

        [run] = browser.get("/api/v1/runs/").json()["results"]
        live = browser.get(f"/api/v1/runs/{run['id']}/memory/").json()
        cuebook.json("replay", "--project", "live")
        again = browser.get(f"/api/v1/runs/{run['id']}/memory/").json()
        print(f"port.txt holds {(folder / 'port.txt').read_text().strip()}; the report says 8101")
        print(f"{run['turn_count']} turns recorded for {len(model.requests)} model calls")
        print(f"{len(live['pages'])} pages and {len(live['recalls'])} recalls, live")
        print("The replay gives the same pages and cues:", cues(live) == cues(again))


def cues(memory: dict) -> list[tuple]:
    return [(page["first_turn"], page["last_turn"], page["cue"]) for page in memory["pages"]]


if __name__ == "__main__":
    main()
