"""Reading an outcome as people and graders write it."""

from typing import Any
from unicodedata import normalize

from memory.files.json_values import number, text
from memory.transcript import Outcome

OUTCOME_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(("success", "succeeded", "successful", "pass", "passed"), "success"),
    **dict.fromkeys(("resolved", "correct", "true", "yes"), "success"),
    **dict.fromkeys(("failure", "failed", "fail", "unresolved", "incorrect"), "failure"),
    **dict.fromkeys(("false", "no"), "failure"),
    "unknown": "unknown",
}


def outcome_of(reward: float | None) -> Outcome:
    """Only a full reward is a success, and one beyond 0 to 1 says nothing without a pass mark."""
    if reward is None or not 0 <= reward <= 1:
        return "unknown"
    return "success" if reward >= 1 - 1e-6 else "failure"


def outcome_named(value: Any) -> Outcome | None:
    """An outcome written as a word, a boolean, or a reward from 0 to 1."""
    if (reward := number(value)) is not None:
        return outcome_of(reward) if 0 <= reward <= 1 else None
    return OUTCOME_WORDS.get(normalize("NFKC", text(value)).strip().rstrip(".").lower())
