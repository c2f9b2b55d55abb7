"""Schemathesis against the API of a scratch Cuebook, looking for server errors.

    python -m benchmarks.fuzz_api [--examples 50] [--seed 1]

It runs on PostgreSQL if CUEBOOK_TEST_DATABASE names a server. The first pass is given the ids of
real things, so that it gets past each 404. The second makes up its own.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.releases.freeze import scripted
from tests.support.bookings import booking_steps, chat_record, write_chat_log
from tests.support.faults import value
from tests.support.installation import Installation, installed
from tests.support.model_server import ModelServer
from tests.support.questions import QUESTION

REAL_THINGS = """
[parameters]
"query.project" = "hotel"
"path.project_name" = "hotel"
"path.run_id" = 1
"path.event_id" = {recall}
"path.job_id" = 1
"path.dataset_id" = 1
"path.queue_id" = 1
"path.item_id" = 1
"path.label_id" = 1
"path.question_id" = 1
"path.experiment_id" = 1

[[operations]]
include-path = "/api/v1/labels/{{label_id}}/accept/"
parameters = {{ "path.label_id" = {draft} }}

[[operations]]
include-path = "/api/v1/projects/{{project_name}}/comparison/"
parameters = {{ "query.a" = "before", "query.b" = "after" }}

# Nobody edits causes in a project where they owe a blind review.
[[operations]]
include-path = "/api/v1/projects/{{project_name}}/causes/"
parameters = {{ "path.project_name" = "spa" }}
"""
# Other operations need these, so only the second pass deletes them.
KEEP_THEM = [
    f"--exclude-operation-id={thing}_destroy" for thing in ("runs", "projects", "questions")
]


def furnish(site: Installation) -> tuple[str, str]:
    """Returns an owner's credentials, and the settings that name what was made."""
    for batch, guest in (("before", "Ada"), ("after", "Bo")):
        record = chat_record(booking_steps(guest), task_id="room", success=guest == "Bo")
        log = write_chat_log(site.folder / f"{batch}.jsonl", [record])
        site.json("ingest", log, "--project=hotel", f"--batch={batch}")
    site.json("ingest", "before.jsonl", "--project=spa")
    site.json("token", "fuzzer", "--project=spa", "--role=owner")
    site.json("experiment", "--project=hotel", "--tasks=1", "--attempts=1", "--policy=sam")
    api = site.serve().api("fuzzer", "hotel", "owner")
    api.post("runs/1/pivots/", json={"turn": 1}).raise_for_status()
    api.post("projects/hotel/datasets/", json={"kind": "labels"}).raise_for_status()
    queue = {"name": "All", "reviewers": ["fuzzer"]}
    api.post("projects/hotel/queues/", json=queue).raise_for_status()
    recall = api.post("runs/1/recalls/", json={"turn": 12, "intent": "card"}).raise_for_status()
    site.json("ask", QUESTION, "--project=hotel")
    site.json("judge", "--project=hotel")
    draft = value(site, "SELECT id FROM annotation_label WHERE origin = 'model' AND run_id = 1")
    return api.headers["Authorization"], REAL_THINGS.format(recall=recall.json()["id"], draft=draft)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--examples", type=int, default=50, help="for each operation")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ModelServer(then=scripted) as model,
        installed(Path(scratch)) as site,
    ):
        site.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        credentials, real_things = furnish(site)
        failed = False
        for settings, more in ((real_things, KEEP_THEM), ("", [])):
            (site.folder / "schemathesis.toml").write_text(settings)
            command = [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/api/v1/schema/"),
                *(f"--header=Authorization: {credentials}", "--checks=not_a_server_error"),
                *(f"--max-examples={options.examples}", f"--seed={options.seed}", *more),
                *("--phases=coverage,fuzzing", "--request-timeout=120", "--continue-on-failure"),
            ]
            failed |= subprocess.run(command, cwd=site.folder).returncode != 0
        # A job that crashed answered 202 first, so only the log shows it.
        if "Traceback" in site.log:
            sys.exit(site.log)
    sys.exit(failed)


if __name__ == "__main__":
    main()
