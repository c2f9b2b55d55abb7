"""Named scores as logs write them, and the outcome that they settle."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypedDict

from memory.files.json_values import Json, first, mapping, number, objects, text, unpacked
from memory.grades.outcomes import outcome_named, outcome_of
from memory.transcript import Outcome, Score

VERDICTS = (
    "outcome",
    "success",
    "resolved",
    "is_correct",
    "correct",
    "passed",
    "verified",
    "trajectory correctness",
    "trajectory_correctness",
)
DECIDING = (*VERDICTS, "reward", "score")
"""In order: the first of these that a run has decides it, whatever its other scores."""
GROUPS = ("scores", "rewards")
TOTALS = ("total", "total_tests", "num_tests", "n_tests", "out_of", "max_score", "max_reward")
SUFFIXES = ("_score", "_reward")
LETTERS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0}
"""Inspect's correct, partial, incorrect and no answer."""
MOST_SCORES = 200
LONGEST = 200


class Settled(TypedDict):
    """Keyword arguments for a transcript."""

    scores: dict[str, Score]
    outcome: Outcome
    outcome_inferred: bool
    reward: float | None


def with_extras(record: Json) -> Json:
    """A record's fields, over those that it keeps one level down."""
    return {
        **mapping(record.get("extra_info")),
        **mapping(unpacked(record.get("metadata"))),
        **record,
    }


def is_score_field(name: str) -> bool:
    return name in DECIDING or name in GROUPS or (name.endswith(SUFFIXES) and name not in TOTALS)


def scores_in(fields: Json) -> dict[str, Score]:
    """A verdict in words or as a boolean is an outcome, and is not among them."""
    found: dict[str, Any] = {}
    for name, value in fields.items():
        if name in GROUPS:
            found |= _group(unpacked(value))
        elif name in VERDICTS:
            found[name] = None if isinstance(value, bool) else number(value)
        elif is_score_field(name):
            found[name] = value
    return named_scores(found)


def named_scores(group: Mapping[str, Any]) -> dict[str, Score]:
    """A score that is a dictionary becomes several, named `score.key`."""
    scores: dict[str, Score] = {}
    for name, given in group.items():
        for part, value in _parts(given):
            if (score := _score(value)) is not None and len(scores) < MOST_SCORES:
                scores[f"{name}{part}"[:LONGEST]] = score
    return scores


def as_number(score: Score | None) -> float | None:
    if not isinstance(score, str):
        return None if score is None else float(score)
    words = {"success": 1.0, "failure": 0.0}
    return LETTERS.get(score.lower(), words.get(outcome_named(score) or ""))


def is_off_scale(score: Score) -> bool:
    value = as_number(score)
    return value is not None and not 0 <= value <= 1


def off_scale_in(fields: Json) -> set[str]:
    """A record's scores beyond 0 to 1, and its counts, such as `passed: 1` beside `total: 10`."""
    beyond = {name for name, score in scores_in(fields).items() if is_off_scale(score)}
    is_count = number(first(fields, *TOTALS)) not in (None, 1)
    failed = fields.get("failed")
    is_count |= not isinstance(failed, bool) and bool(number(failed))
    if not is_count:
        return beyond
    return beyond | {"passed", "correct", "score", *(["reward"] if "max_reward" in fields else [])}


def deciding_scores(scores: Mapping[str, Score], off_scale: Collection[str]) -> list[str]:
    named = [name for name in DECIDING if name in scores]
    # `passed: 7` is a count and no verdict, so a reward beside it decides.
    verdicts = [name for name in named if name not in VERDICTS or name not in off_scale]
    if named:
        return (verdicts or named)[:1]
    # A lone `toxicity_score` is a measurement, of which more may well be worse.
    return [] if all(name.endswith(SUFFIXES) for name in scores) else list(scores)


def settled(
    scores: dict[str, Score], deciding: Collection[str], off_scale: Collection[str] = ()
) -> Settled:
    """The deciding scores settle the outcome if they lie from 0 to 1, and agree."""
    values = [as_number(scores.get(name)) for name in deciding]
    said = {outcome_of(value) for value in values}
    is_settled = len(said) == 1 and not any(name in off_scale for name in deciding)
    outcome = said.pop() if is_settled else "unknown"
    return Settled(
        scores=scores,
        outcome=outcome,
        outcome_inferred=outcome != "unknown",
        reward=values[0] if len(set(values)) == 1 else None,
    )


def in_words(score: Score) -> str:
    return f"{score:.6g}" if isinstance(score, float) else text(score)


def _group(value: Any) -> Json:
    listed = {text(one["name"]): one for one in objects(value) if "name" in one}
    return mapping(value) or listed


def _parts(given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, dict):
        given = next((given[key] for key in ("value", "score") if key in given), given)
    if isinstance(given, dict):
        yield from ((f".{key}", value) for key, value in given.items())
    elif isinstance(given, list):
        yield from ((f".{position}", value) for position, value in enumerate(given))
    else:
        yield "", given


def _score(value: Any) -> Score | None:
    if isinstance(value, bool):
        return value
    if (found := number(value)) is not None:
        return found
    is_word = isinstance(value, str) and value.strip(" +-").lower() not in ("", "nan", "inf")
    return value.strip()[:LONGEST] if is_word else None
