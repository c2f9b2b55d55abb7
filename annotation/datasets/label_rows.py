"""Every label as a flat row, unmerged, with its reviewer and origin."""

import math
from collections.abc import Iterator

import msgspec

from annotation.datasets.material import KeptEvent, ReviewedRun
from annotation.datasets.recipe import Recipe
from annotation.datasets.split import split_of
from annotation.datasets.trainers.base import Row
from annotation.kinds import CRITERIA
from memory.events import Intervention, Page, Recall
from memory.llm.call_text import to_json

BODY_COLUMNS = {
    "category": str, "evidence_turn": int, "quote": str, "note": str, "reminder": str,
    **dict.fromkeys(CRITERIA, int),
    "verdict": str, "correction": str, "content": str, "tool": str, "arguments": str,
}  # fmt: skip
COLUMNS = {
    "id": int, "version": int, "kind": str, "reviewer": str, "origin": str, "final": bool,
    "from_suggestion": bool, "created_at": str,
    "run": int, "task_id": str, "task_key": str, "split": str, "outcome": str, "reward": float,
    "turn": int,
    **BODY_COLUMNS,
    "event": int, "event_origin": str, "engine": str, "intent": str, "event_text": str,
    "other_event": int, "other_event_text": str,
    "category_title": str, "drafted_by": str,
}  # fmt: skip
TYPICAL: Row = {name: column_type() for name, column_type in COLUMNS.items()}


def label_rows(run: ReviewedRun, recipe: Recipe) -> Iterator[Row]:
    events = {kept.id: kept for replay in run.replays for kept in replay.events}
    about_run = {
        "run": run.id,
        "task_id": run.task_id,
        "task_key": run.task,
        "split": split_of(run.task, recipe.validation_share),
        "outcome": run.outcome,
        "reward": run.reward if run.reward is not None and math.isfinite(run.reward) else None,
    }
    for review in run.reviews:
        fields = msgspec.to_builtins(review) | about_run | {"kind": review.body.kind}
        fields |= fields["body"]
        if category := fields.get("category"):
            fields["category_title"] = run.category_titles.get(category, category)
        if fields.get("quote"):
            fields["quote"] = to_json(fields["quote"])
        if review.event in events:
            kept = events[review.event]
            fields |= {"event_origin": kept.origin, "engine": kept.engine}
            fields |= {"event_text": _text(kept), "intent": getattr(kept.event, "intent", None)}
        if review.other_event in events:
            fields["other_event_text"] = _text(events[review.other_event])
        yield {name: fields.get(name) for name in COLUMNS}


def _text(kept: KeptEvent) -> str | None:
    match kept.event:
        case Page(cue=text) | Recall(text=text):
            return text
        case Intervention(text=reminder):
            return reminder
    return None
