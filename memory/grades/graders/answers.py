"""The expected answer against the one given, with the scorer's explanation."""

from collections.abc import Iterator
from typing import Any

from memory.files.json_values import Json, at, first, mapping, text
from memory.grades.grade import Reason
from memory.grades.scores import as_number, named_scores
from memory.text.effects import ToolEffects
from memory.text.prose import excerpt
from memory.transcript import Transcript

EXPECTED = (
    *("answer", "answers", "ground_truth", "gold", "gold_answer", "golden_answers", "reference"),
    *("reference_answer", "expected", "expected_answer", "expected_output", "target", "label"),
    "solution",
)
EXPLANATION = ("explanation", "feedback", "grader_feedback", "judge_reasoning", "rationale")
LONGEST_DETAIL = 4000


def reasons(run: Transcript, effects: ToolEffects) -> Iterator[Reason]:
    if run.outcome != "failure" or run.report.failed_tests:
        return
    key = run.answer_key
    scorer, score = _failing_scorer(key)
    expected = _in_words(
        first(key, *EXPECTED) if _has(key) else at(key, "reward_model", "ground_truth")
    )
    explanation = text(first(score, *EXPLANATION) or first(key, *EXPLANATION)).strip()
    last = next((turn for turn in reversed(run.turns[1:]) if not turn.is_rewound), None)
    reply = last.messages[0].content.strip() if last else ""
    given = text(score.get("answer")).strip() or run.submission.strip() or reply
    if expected and given.casefold() != expected.casefold():
        answered = f"Answered “{_ending(given)}”" if given else "Gave no answer"
        summary = f"{answered}, expected “{excerpt(expected, 200)}”."
    elif expected or explanation:
        summary = (
            f"The scorer {scorer} did not pass it." if scorer else "The grader did not pass it."
        )
    else:
        return
    yield Reason(
        "wrong_answer",
        expected or "an answer that passes",
        summary,
        last.number if last else None,
        # Inspect's simple scorers give the reply itself as their explanation.
        detail="" if explanation == reply else explanation[:LONGEST_DETAIL],
    )


def _has(key: Json) -> bool:
    return first(key, *EXPECTED) is not None


def _failing_scorer(key: Json) -> tuple[str, Json]:
    for name, score in mapping(key.get("scores")).items():
        values = map(as_number, named_scores({name: score}).values())
        if any(value is not None and value != 1 for value in values):
            return name, mapping(score)
    return "", {}


def _in_words(expected: Any) -> str:
    if isinstance(expected, list):
        return " or ".join(filter(None, map(text, expected))).strip()
    return text(expected).strip()


def _ending(given: str) -> str:
    """A long reply reasons first and answers last."""
    given = " ".join(given[-1000:].split())
    return given if len(given) <= 200 else f"…{given[-200:].partition(' ')[2] or given[-200:]}"
