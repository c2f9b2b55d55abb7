"""What a user may want to train, and the settings that suit each."""

from typing import Any, NamedTuple


class Goal(NamedTuple):
    title: str
    hint: str
    settings: dict[str, Any]


GOALS = {
    "memory": Goal(
        "A memory model",
        "What to keep, what to recall and when to speak. Start here.",
        {"kind": "sft", "rows": "memory"},
    ),
    "memory-preferences": Goal(
        "A memory model, on preferences",
        "Your edits and verdicts, as better and worse replies.",
        {"kind": "dpo", "rows": "memory"},
    ),
    "memory-reward": Goal(
        "A memory model, by reinforcement",
        "Prompts, references and a reward.",
        {"kind": "rl", "rows": "memory", "calls": ["recall", "intervention"]},
    ),
    "agent": Goal(
        "The agent, on its successes",
        "Whole runs that succeeded. Needs no labels.",
        {"kind": "sft", "rows": "successful-runs"},
    ),
    "agent-corrections": Goal(
        "The agent, on your corrections",
        "The right action, set against the one that it took.",
        {"kind": "dpo", "rows": "corrected-actions"},
    ),
    "agent-samples": Goal(
        "The agent, on its own samples",
        "A right and a wrong action from a pivot test.",
        {"kind": "dpo", "rows": "sampled-actions"},
    ),
    "labels": Goal(
        "Nothing: just the labels", "A table for your own analysis.", {"kind": "labels"}
    ),
}


def goal_of(kind: str, rows: str) -> str:
    matching = (
        name
        for name, goal in GOALS.items()
        if (goal.settings["kind"], goal.settings.get("rows", rows)) == (kind, rows)
    )
    return next(matching, "")
