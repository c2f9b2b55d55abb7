"""Record a release for test_promises.py: `python -m tests.releases.freeze NAME`.

It fills a synthetic home through the offered commands and routes alone. Never edit what it wrote.
"""

import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import django
import httpx

from tests.support.bookings import FORGETFUL_TURN, booking_steps, chat_record
from tests.support.installation import installed
from tests.support.memory_model import memory_model
from tests.support.model_server import ModelServer

PROJECT = "hotel"
SCORES = {"relevance": 9, "coverage": 4, "consistency": 10}
RUN_PARTS = ("", "turns/", "memory/", "labels/", "findings/")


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


def answers_of(api: httpx.Client):
    paths = [f"runs/{run}/{part}" for run in (1, 2, 3) for part in RUN_PARTS]
    paths += ["runs/", "runs/?q=缓存", "queues/1/", "datasets/1/", "experiments/1/"]
    by_model, *_ = send(api, "runs/1/memory/", method="GET")["replays"]
    paths.append(f"runs/1/memory/?replay={by_model['id']}")
    return {path: send(api, path, method="GET") for path in paths}


def freeze(release: Path, scratch: Path):
    answer = memory_model()
    model = ModelServer(then=lambda asked: answer(asked) if asked["messages"][1:] else "好的")
    with model, installed(scratch, database_server="", broker="") as cuebook:
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        api = cuebook.serve().api("ana", PROJECT, "owner")
        add_runs(cuebook, api)
        add_labels(api)
        cuebook.json("export", "--project", PROJECT, "--kind", "sft", "--out", "sft")
        stored = {"authorization": api.headers["Authorization"]}
        stored["answers"] = answers_of(api)
        cuebook.server.terminate()
        cuebook.server.wait()
        cuebook.json("download", "--project", PROJECT, "--out", release / "runs.jsonl")
        cuebook.json("backup", release / "backup.zip")

    with zipfile.ZipFile(release / "home.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in [*cuebook.home.glob("*.sqlite3*"), *cuebook.home.glob("files/**/*")]:
            archive.write(path, path.relative_to(cuebook.home))
    (release / "stored.json").write_text(json.dumps(stored, ensure_ascii=False) + "\n")


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.releases.interface import offered

    release = Path(__file__).parent.resolve() / sys.argv[1]
    release.mkdir()
    (release / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(offered())))
    with tempfile.TemporaryDirectory() as scratch:
        freeze(release, Path(scratch))


if __name__ == "__main__":
    main()
