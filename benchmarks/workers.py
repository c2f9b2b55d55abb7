"""How a replay with a slow model speeds up with the number of workers.

    CUEBOOK_TEST_DATABASE=postgresql://... CUEBOOK_TEST_BROKER=redis://... \\
        python -m benchmarks.workers [--workers 1 2 4] [--runs 16] [--delay 4]

The web server and each `cuebook worker` are processes of their own. The runs are synthetic, the
model is scripted, and each replay is started from the page, in a new project so that no reply is
cached. The time is from the start of the job to its end, as the jobs table has them.
"""

import argparse
import json
import tempfile
from pathlib import Path

import httpx
import psycopg

from memory.llm.wire import to_wire
from tests.support.installation import BROKER, DATABASE, Installation, installed, wait_for
from tests.support.memory_model import memory_model, service_steps
from tests.support.model_server import Answer, ModelServer
from tests.support.turns import turns_of

ENDED_JOB = """
    SELECT state, error, extract(epoch FROM finished_at - created_at) FROM studio_job
    WHERE id > %s AND parent_id IS NULL AND kind = 'replays.replay' AND finished_at IS NOT NULL
"""


def write_runs(path: Path, count: int) -> None:
    with path.open("w") as file:
        for number in range(count):
            turns = turns_of(*service_steps(2, f"List the ports in region {number}."))
            messages = to_wire(message for turn in turns for message in turn.messages)
            print(json.dumps({"messages": messages}), file=file)


def replay_seconds(cuebook: Installation, browser: httpx.Client, project: str) -> float:
    cuebook.json("ingest", "runs.jsonl", "--project", project, "--no-replay")
    form = {"engine": "default"}
    with psycopg.connect(cuebook.env["DATABASE_URL"], autocommit=True) as database:
        newest = database.execute("SELECT max(id) FROM studio_job").fetchone()
        assert browser.post(f"/projects/{project}/replays/start/", data=form).status_code == 302
        state, error, seconds = wait_for(
            lambda: database.execute(ENDED_JOB, newest).fetchone(), seconds=3_600
        )
    assert state == "done", error
    return float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--runs", type=int, default=16)
    parser.add_argument("--delay", type=float, default=4, help="seconds that each reply takes")
    options = parser.parse_args()
    if not (DATABASE and BROKER):
        parser.error("Set CUEBOOK_TEST_DATABASE and CUEBOOK_TEST_BROKER.")
    answer = memory_model()
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(then=lambda sent: Answer(answer(sent), delay=options.delay)) as model,
        installed(Path(folder)) as cuebook,
    ):
        write_runs(cuebook.folder / "runs.jsonl", options.runs)
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        browser = cuebook.serve("--no-worker").browser()
        started, first = 0, None
        for workers in sorted(options.workers):
            for _ in range(workers - started):
                cuebook.start("worker")
            started = workers
            wait_for(lambda n=workers: browser.get("/healthz").json()["workers"] == n)
            model.requests.clear()
            model.most_in_flight = 0
            seconds = replay_seconds(cuebook, browser, f"workers-{workers}")
            first = first or seconds
            print(
                f"{workers} workers: {len(model.requests)} calls, {model.most_in_flight} at once, "
                f"{seconds:.1f} s, {first / seconds:.2f} times as fast",
                flush=True,
            )


if __name__ == "__main__":
    main()
