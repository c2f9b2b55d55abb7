"""A run's grade in words. It is hindsight, so never for a memory model or an acting agent."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from memory.grades.grade import Reason
from memory.store.grades import reasons_of
from memory.store.models import Run
from memory.text.prose import excerpt

MOST_REASONS = 12
OUTCOMES = {"failure": "The run failed.", "success": "The run succeeded."}


def grade_paragraphs(run: Run) -> list[str]:
    """From the grader's files alone. No label is among them."""
    details, reasons = run.details.values, reasons_of(run)
    lines = [OUTCOMES.get(run.outcome, "Whether the run succeeded is not known.")]
    if run.scores:
        scores = (f"{name} {excerpt(str(value))}" for name, value in sorted(run.scores.items()))
        lines.append(f"Scores: {', '.join(scores)}")
    lines += map(_reason, reasons[:MOST_REASONS])
    if more := reasons[MOST_REASONS:]:
        lines.append(f"- And {len(more)} more.")
    if run.incomplete:
        lines.append(f"The log is incomplete: {run.incomplete}")
    if details.submission:
        lines.append(f"What the agent handed in:\n{details.submission}")
    if key := list(_answer_key(details.answer_key)):
        lines += ["From the answer key, which the agent never saw:", *key]
    return lines


def _reason(reason: Reason) -> str:
    where = "" if reason.turn is None else f" (turn {reason.turn})"
    lines = [f"- {reason.summary}{where}"]
    if call := reason.expected_call:
        lines.append(f"  Expected: {call.name}({call.arguments_text})")
    if reason.detail:
        lines.append(f"  {reason.detail}")
    return "\n".join(lines)


def _answer_key(key: Mapping[str, Any]) -> Iterator[str]:
    """Field by field, so that a long list does not crowd out a short instruction."""
    seen = set()
    for name, value in key.items():
        fields = value.items() if isinstance(value, dict) else [("", value)]
        for inner, item in fields:
            text = item if isinstance(item, str) else msgspec.json.encode(item).decode()
            is_repeat = isinstance(item, list | dict) and text in seen
            if item not in (None, "", [], {}) and not is_repeat:
                seen.add(text)
                yield f"{name}.{inner}: {text}" if inner else f"{name}: {text}"
