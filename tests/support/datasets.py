"""Reviewed runs as plain data, and their datasets read back from disk."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from annotation.datasets.build import build
from annotation.datasets.describing import Provenance
from annotation.datasets.material import KeptEvent, KeptReplay, LabelSnapshot, ReviewedRun
from annotation.datasets.recipe import read_recipe
from annotation.kinds import Rating
from memory.events import BankOperation
from memory.replays.replay import ask, replay
from memory.settings import for_trigger
from memory.state.requests import BankAnswer, InterventionAnswer, RecallAnswer, TextAnswer
from tests.support.turns import calls, says, system, turns_of, user

SETTINGS = for_trigger(200, 100)
REMINDS_AT = 6


class PlainEngine:
    """Writes text that says where it came from, and reminds at one turn."""

    def __init__(self, name="model:teacher"):
        self.name = name

    def cue(self, request):
        return TextAnswer(f"Cue for page {request.page.number}.")

    def recall(self, request):
        return RecallAnswer(f"Recall by {self.name}, step {request.step}.")

    def bank(self, request):
        return BankAnswer((BankOperation("update_status", f"Before turn {request.turn}."),))

    def intervention(self, request):
        speaks = request.turn == REMINDS_AT
        return InterventionAnswer("Order A1001 is a gift." if speaks else None)


def shop_turns(length=14):
    lookups = (
        calls(
            "get_order", f"Order A{1000 + n}: parcel{n}x, shipped to depot {n}.", id=f"A{1000 + n}"
        )
        for n in range(1, length)
    )
    opening = system("Never refund a gift."), user("Sort out my orders.")
    return turns_of(*opening, *lookups, says("All done."))


def run_of(turns=None, *, engine=None, **fields):
    """A run, with a replay when an engine is given. An event's id is its place, from 1."""
    turns = turns or shop_turns()
    replays = []
    if engine:
        events = replay(turns, SETTINGS, engine).events
        kept = [KeptEvent(n, event, engine=engine.name) for n, event in enumerate(events, 1)]
        replays.append(KeptReplay(SETTINGS, kept))
    defaults = {"id": 1, "task": "task", "settings": SETTINGS, "replays": replays}
    return ReviewedRun(turn_count=len(turns) - 1, read_turns=lambda: turns, **defaults | fields)


def asked(run, engine, intent="Which depot has order A1002?", turn=12):
    """Add a reviewer's recall to the run's replay, and return its id."""
    [stored] = run.replays
    own = [kept.event for kept in stored.events if kept.origin != "asked"]
    recall = ask(run.turns, stored.settings, own, turn, intent, engine)
    stored.events.append(KeptEvent(len(stored.events) + 1, recall, "asked", engine.name))
    return len(stored.events)


def event_id(run, kind, turn=None):
    events = (kept for stored in run.replays for kept in stored.events)
    return next(k.id for k in events if k.event.kind == kind and turn in (None, k.event.turn))


def label(body, **fields):
    return {"body": body, **fields}


def rating(score, correction=""):
    return Rating(relevance=score, coverage=score, consistency=score, correction=correction)


def reviewed(run, *labels):
    reviews = [LabelSnapshot(id=number, **fields) for number, fields in enumerate(labels, 1)]
    return replace(run, reviews=reviews)


def read_rows(path):
    if path.suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_table(path).to_pylist()
    lines = path.read_text(encoding="utf-8").splitlines()
    return [json.loads(line, parse_constant=_not_json) for line in lines]


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")


def rows_in(folder):
    paths = sorted(path for path in folder.iterdir() if path.suffix in (".jsonl", ".parquet"))
    return [row for path in paths for row in read_rows(path)]


def built(folder, runs, **recipe):
    folder.mkdir(exist_ok=True)
    return build(runs, read_recipe(recipe), folder, Provenance("shop"))


def export(*runs, kind="sft", **fields):
    """The dataset's rows and its manifest."""
    with tempfile.TemporaryDirectory() as folder:
        manifest = built(Path(folder), runs, kind=kind, **fields)
        return rows_in(Path(folder)), manifest


def target(row):
    return row["completion"][0]["content"]


def rows_for(call, rows):
    return [row for row in rows if row["call"] == call]
