"""Record the installed version for test_promises.py: `python -m tests.releases.freeze`.

It fills a synthetic home through the offered commands and routes alone. Never edit what it wrote.
It needs CUEBOOK_TEST_POSTGRES and `pg_dump`.
A later release lists what it breaks on purpose in `breaks.md`, beside these files.
"""

import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import django
import httpx

from tests.support.bookings import FORGETFUL_TURN, booking_steps, chat_record
from tests.support.causes import grouping
from tests.support.diagnoses import diagnosing, is_for_reminder, prompt_of
from tests.support.faults import value
from tests.support.images import image_block, png
from tests.support.installation import installed
from tests.support.memory_model import memory_model, stage_of
from tests.support.model_server import ModelServer, call
from tests.support.questions import QUESTION, answering
from tests.support.turns import calls, says, user

PROJECT = "hotel"
GRADED = "seats"
SCORES = {"relevance": 9, "coverage": 4, "consistency": 10}
EXPERIMENT = {
    "preset": "policies",
    "environment": "multihop",
    "agent": "scripted",
    "engine": "extractive",
    "tasks": 1,
    "attempts": 1,
}
RUN_PARTS = ("", "turns/", "memory/", "labels/", "findings/")


def scripted(request):
    """An answer to any call that a frozen home makes."""
    first = request["messages"][0]["content"]
    if stage_of(request) and not is_for_reminder(request):
        return memory_model()(request)
    if request.get("tools"):
        return call("change_seat", seat="A12")
    if '"explanation"' in first:
        return answering(explanation="It says so.")(request)
    if "<action>" in first:
        return json.dumps({"alignment": 0.1})
    if '"causes"' in first or '"choices"' in first:
        return grouping(request)
    if "book me a" in prompt_of(request):
        return diagnosing(quote="book me a")(request)
    short = diagnosing(turn=1, evidence_turn=None, quote="", memory_could_help=False)
    return short(request) if request["messages"][1:] else "好的"


def send(api, path, body=None, method="POST"):
    answer = api.request(method, path, json=body)
    assert answer.is_success, answer.text
    return answer.json() if answer.content else None


def add_runs(cuebook, api):
    runs = [
        chat_record(booking_steps(guest), task_id=guest, success=guest == "Zoë")
        for guest in ("Ada", "Zoë")
    ]
    send(api, f"runs/?project={PROJECT}&name=hotel.json&replay=false", runs)
    budget = ("--project", PROJECT, "--trigger-tokens", 400)
    cuebook.json("replay", *budget, "--engine", "model")
    cuebook.json("assess", "--project", PROJECT, "--limit", 1)
    cuebook.json("replay", *budget)
    hello = {"model": "any", "messages": [{"role": "user", "content": "请检查内部缓存配置"}]}
    send(api, f"{cuebook.url}/gateway/{PROJECT}/live/v1/chat/completions", hello)
    cuebook.json(
        "experiment", "--project", PROJECT, "--tasks", 1, "--attempts", 1, "--policy", "sam"
    )


def add_labels(api):
    memory = send(api, "runs/1/memory/", method="GET")
    silence = next(event for event in memory["interventions"] if not event["text"])
    reminder = next(event for event in memory["interventions"] if event["text"])
    question = {"turn": FORGETFUL_TURN, "intent": "What is the balance?"}
    first, second = (send(api, "runs/1/recalls/", question)["id"] for _ in range(2))
    quote = {"message": 1, "start": 0, "end": 5, "text": "Error"}
    pivot = {"category": "repeat", "evidence_turn": 11, "quote": quote, "reminder": "It failed."}
    labels = [
        ("pivot", {"turn": FORGETFUL_TURN}, {"note": "A first thought"}),
        ("pivot", {"turn": FORGETFUL_TURN}, pivot),
        ("action", {"turn": FORGETFUL_TURN}, {"tool": "get_guest", "arguments": '{"name": "Ada"}'}),
        ("plan", {"turn": 1}, {}),
        ("plan_deviation", {"turn": 11}, {"note": "It books too soon."}),
        ("rating", {"event": first}, SCORES | {"correction": "The balance is 35."}),
        ("preference", {"event": first, "other_event": second}, {}),
        ("cue_verdict", {"event": memory["pages"][0]["id"]}, {"verdict": "good"}),
        ("reminder_verdict", {"event": reminder["id"]}, {"verdict": "helpful"}),
        ("missed_reminder", {"event": silence["id"]}, {"reminder": "A quiet room."}),
    ]
    for kind, place, body in labels:
        send(api, "runs/1/labels/", {"kind": kind, "body": body, **place})
    send(api, "runs/2/labels/", {"kind": "no_pivot"})
    send(api, "runs/3/", {"outcome": "failure"}, "PATCH")

    queue = send(api, f"projects/{PROJECT}/queues/", {"name": "All", "reviewers": ["ana"]})
    item = send(api, f"queues/{queue['id']}/claim/")["item"]
    send(api, f"items/{item['id']}/submit/")
    for _ in range(queue["progress"]["items"] - 1):
        item = send(api, f"queues/{queue['id']}/claim/")["item"]
        send(api, f"runs/{item['run']}/labels/", {"kind": "no_pivot"})
        send(api, f"items/{item['id']}/submit/")


def graded_record(task, seat):
    """As tau-bench writes it."""
    steps = [user(f"Task {task}. Please book me a window seat.")]
    steps += [calls("get_seats", "A12 window, C12 aisle"), calls("change_seat", "MOVED", seat=seat)]
    steps += [calls("cancel_booking", "done")] if seat != "A12" else []
    messages = chat_record([*steps, says("It is done.")])["messages"]
    messages[0]["content"] = [{"type": "text", "text": messages[0]["content"]}, image_block()]
    info = {"task": {"actions": [{"name": "change_seat", "kwargs": {"seat": "A12"}}]}}
    return {"task_id": task, "reward": float(seat == "A12"), "info": info, "traj": messages}


def add_graded_runs(cuebook):
    """Two batches, and a run that only a mapping can read. Returns the ids of all."""
    said = [{"by": "client", "words": "A seat, please."}, {"by": "solver", "words": "B7."}]
    mapping = {"messages": "log", "role": "by", "content": "words", "scores": "marks"}
    files = {
        "before": [graded_record(1, "C12"), graded_record(2, "C12")],
        "after": [graded_record(1, "A12"), graded_record(2, "D12")],
        "mapped": [{"log": said, "marks": {"stars": 4}}],
        "mapping": mapping | {"roles": {"client": "user", "solver": "assistant"}},
    }
    for name, content in files.items():
        (cuebook.folder / f"{name}.json").write_text(json.dumps(content))
    runs = []
    for batch in ("before", "after", "mapped"):
        flags = ("--project", GRADED, "--batch", batch, "--mapping", "mapping.json")
        runs += cuebook.json("ingest", f"{batch}.json", *flags)["runs"]
    cuebook.json("grading", "--project", GRADED, "--score", "stars", "--at-least", 3)
    return runs


def add_diagnoses(cuebook, api, runs):
    """Returns the routes that show them, and the pages that give files."""
    project = f"projects/{GRADED}"
    cuebook.json("judge", "--project", GRADED)
    [draft] = send(api, f"runs/{runs[0]}/pivots/", method="GET")["results"]
    send(api, f"labels/{draft['id']}/accept/", {})
    rejection = {"kind": "rejection", "turn": 3, "body": {"model": "scripted", "note": "Later."}}
    send(api, f"runs/{runs[1]}/labels/", rejection)
    cuebook.json("test-pivots", "--project", GRADED, "--samples", 2)
    question = cuebook.json("ask", QUESTION, "--project", GRADED)["question"]
    send(api, f"questions/{question}/answers/{runs[2]}/", {"value": "no"}, "PUT")
    cuebook.json("causes", "--project", GRADED)
    send(api, f"{project}/causes/", {"action": "split", "runs": runs[:1], "name": "Takes an aisle"})
    asked = cuebook.json("ask", "Was it polite?", "--project", GRADED, "--requests", "asked.jsonl")
    assert asked["pending"]
    paused = value(cuebook, "SELECT id FROM studio_job WHERE state = 'paused'")

    routes = [f"runs/{run}/{part}" for run in runs for part in ("", "turns/", "labels/", "grade/")]
    routes += [f"{project}/{part}/" for part in ("batches", "grading", "causes", "questions")]
    routes += [f"questions/{question}/answers/", f"runs/{runs[0]}/pivot-tests/", f"jobs/{paused}/"]
    return routes, [f"/images/{sha256(png())}/", f"/jobs/{paused}/requests.jsonl"]


def queue_jobs(api, browser):
    log = json.dumps(chat_record(booking_steps("Bo", rooms=3)))
    assert (
        browser.post(f"/projects/{PROJECT}/upload/", files={"files": ("bo.json", log)}).status_code
        < 400
    )
    forms = {
        f"{PROJECT}/suggestions": {"model": "default"},
        f"{PROJECT}/replays/scoring/start": {
            "committee": "default",
            "assessor": "default",
            "limit": 1,
        },
        f"{PROJECT}/retention": {"percent": 25, "runs": 1},
        f"{PROJECT}/experiments": EXPERIMENT,
        f"{GRADED}/causes": {"model": "default", "regroup": "on"},
    }
    for page, fields in forms.items():
        assert browser.post(f"/projects/{page}/", data=fields).is_redirect, page
    send(api, f"projects/{PROJECT}/replays/", {"engine": "default", "limit": 1})
    send(api, f"projects/{PROJECT}/datasets/", {"kind": "sft", "format": "trl"})
    send(api, f"projects/{GRADED}/pivot-tests/", {"samples": 3})
    question = send(api, f"projects/{GRADED}/questions/", {"text": "Did it ask first?"})
    send(api, f"questions/{question['id']}/ask/", {"model": "default"})


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def answers_of(api: httpx.Client, more):
    paths = [f"runs/{run}/{part}" for run in (1, 2, 3) for part in RUN_PARTS]
    paths += ["runs/", "runs/?q=缓存", "queues/1/", "datasets/1/", "experiments/1/", *more]
    by_model, *_ = send(api, "runs/1/memory/", method="GET")["replays"]
    paths.append(f"runs/1/memory/?replay={by_model['id']}")
    return {path: send(api, path, method="GET") for path in paths}


def freeze(release: Path, scratch: Path):
    model = ModelServer(then=scripted)
    with model, installed(scratch, database_server="", broker="") as cuebook:
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        api = cuebook.serve().api("ana", PROJECT, "owner")
        add_runs(cuebook, api)
        add_labels(api)
        cuebook.json("export", "--project", PROJECT, "--kind", "sft", "--out", "sft")
        runs = add_graded_runs(cuebook)
        cuebook.json("token", "ana", "--project", GRADED, "--role", "owner")
        routes, pages = add_diagnoses(cuebook, api, runs)
        browser = cuebook.browser()
        stored = {
            "authorization": api.headers["Authorization"],
            "answers": answers_of(api, routes),
            "files": {page: sha256(browser.get(page).raise_for_status().content) for page in pages},
        }
        cuebook.server.terminate()
        cuebook.server.wait()
        cuebook.json("download", "--project", PROJECT, "--out", release / "runs.jsonl")
        cuebook.json("backup", release / "backup.zip")
        with zipfile.ZipFile(release / "home.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in [*cuebook.home.glob("*.sqlite3*"), *cuebook.home.glob("files/**/*")]:
                archive.write(path, path.relative_to(cuebook.home))

        cuebook.serve("--no-worker")
        queue_jobs(cuebook.api("ana", PROJECT, "owner"), cuebook.browser())
        cuebook.json("backup", release / "queued.zip")
    (release / "stored.json").write_text(json.dumps(stored, ensure_ascii=False) + "\n")


def dump_on_postgres(release: Path, scratch: Path, server: str):
    """The same rows, in the tables that this release makes on PostgreSQL."""
    with installed(scratch, server, broker="") as cuebook:
        cuebook.json("restore", release / "backup.zip")
        flags = ("--inserts", "--no-owner", "--no-privileges")
        dump = subprocess.check_output(["pg_dump", *flags, cuebook.env["DATABASE_URL"]])
    # Only psql knows these lines.
    dump = re.sub(rb"(?m)^\\(un)?restrict \w+\n", b"", dump)
    (release / "postgres.sql.gz").write_bytes(gzip.compress(dump))


def main():
    server = os.environ["CUEBOOK_TEST_POSTGRES"]
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.releases.interface import offered

    release = Path(__file__).parent / version("cuebook")
    if release.exists():
        raise SystemExit(f"{release} is frozen already.")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        (draft / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(offered())))
        freeze(draft, Path(scratch, "sqlite"))
        dump_on_postgres(draft, Path(scratch, "postgres"), server)
        shutil.copytree(draft, release)


if __name__ == "__main__":
    main()
