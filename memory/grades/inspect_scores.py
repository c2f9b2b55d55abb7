"""The scores of an Inspect sample, and which of them its evaluation goes by."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from memory.files.json_values import Json, as_list, at, mapping, moment, objects, text
from memory.grades.scores import named_scores, settled
from memory.transcript import Score, ScoreChange


def sample_grade(
    sample: Json, evaluation: Json, off_scale: Callable[[], Collection[str]]
) -> dict[str, Any]:
    """Keyword arguments for a transcript."""
    given = mapping(sample.get("scores")) or {"score": sample.get("score")}
    scores = named_scores({name: at(score, "value") for name, score in given.items()})
    fields = {"scores": scores, "score_changes": tuple(_edits(given))}
    if (invalidation := sample.get("invalidation")) is not None:
        return fields | {"invalid": _why("invalidated", at(invalidation, "reason"))}
    if not scores:
        error = at(sample, "error", "message")
        return {"invalid": _why("the sample ended in an error", error)} if error else {}
    return {**fields, **settled(scores, _deciding(scores, evaluation), off_scale())}


def _deciding(scores: dict[str, Score], evaluation: Json) -> list[str]:
    """With no headline, all scorers count: Inspect's habit of showing the first is no verdict."""
    headline = mapping(evaluation.get("headline_metric"))
    scorers = {text(one.get("name")): one for one in objects(evaluation.get("scorers"))}
    wanted, key = text(headline.get("scorer")), text(headline.get("score"))
    if not wanted and not key and (metric := text(headline.get("metric"))):
        having = (name for name, one in scorers.items() if metric in text(one.get("metrics")))
        wanted = next(having, "")
    names = [name for name in scores if not wanted or f"{name}.".startswith(f"{wanted}.")]
    if key and key != wanted:
        return [name for name in names if f".{name}".endswith(f".{key}")]
    measured = {
        f"{name}.{part}"
        for name, scorer in scorers.items()
        for metrics in (scorer.get("metrics"), *as_list(scorer.get("metrics")))
        for part, listed in mapping(metrics).items()
        if isinstance(listed, list)
    }
    # Of a dictionary, the keys that have metrics.
    picked = {name.rpartition(".")[0] for name in measured.intersection(names)}
    return [name for name in names if name in measured or name.rpartition(".")[0] not in picked]


def _edits(given: Json) -> Iterator[ScoreChange]:
    for scorer, score in given.items():
        before: dict[str, Score] = {}
        for edit in objects(at(score, "history")):
            if edit.get("value", "UNCHANGED") == "UNCHANGED":
                continue
            after = named_scores({scorer: edit["value"]})
            author, time = at(edit, "provenance", "author"), at(edit, "provenance", "timestamp")
            for name, value in after.items():
                if before.get(name, value) != value:
                    yield ScoreChange(name, before[name], value, text(author), moment(time))
            before = after


def _why(cause: str, detail: Any) -> str:
    line = text(detail).strip().partition("\n")[0][:200]
    return f"{cause}: {line}" if line else cause
