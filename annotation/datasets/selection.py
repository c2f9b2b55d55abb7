"""Which runs, and which of their stored events, become rows. Nothing here reads a turn."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from annotation.datasets.examples import Dropped
from annotation.datasets.judging import Judgement, Verdicts
from annotation.datasets.material import KeptEvent, KeptReplay, ReviewedRun, author_of
from annotation.datasets.recipe import Call, Recipe
from memory.events import Failure, Intervention, Recall

CALL_OF_KIND: dict[str, Call] = {
    "page": "cue",
    "recall": "recall",
    "bank": "bank",
    "intervention": "intervention",
}
UNREVIEWED_EXTRACTIVE = "extractive text that no person approved"
UNREVIEWED = "no reviewer judged it"
NOT_SAMPLED = "silence that was not sampled"


class Chosen(Struct, frozen=True):
    kept: KeptEvent
    judgement: Judgement
    at_reminder: bool = False
    """A reviewer wants something said at this turn, or marked it, so silence is no target."""


class Selection(Struct, frozen=True):
    replay: KeptReplay
    chosen: list[Chosen]


def why_not_run(run: ReviewedRun, recipe: Recipe) -> str:
    """Why none of this run's rows is taken, or "" if they are."""
    if run.steered:
        return "the run is a branch from a pivot, and was shaped by hindsight"
    if run.incomplete and not recipe.include_incomplete:
        return "the run is incomplete"
    if recipe.successful_only and run.outcome != "success":
        return "the run did not succeed"
    if run.turn_count < recipe.min_turns:
        return "the run is too short"
    return ""


def why_not_unreviewed(kept: KeptEvent, recipe: Recipe) -> str:
    """Why an engine's text is no target without a person's approval, or "" if it is one."""
    if recipe.kind in ("dpo", "kto"):
        return UNREVIEWED
    if author_of(kept.engine) == "extractive" and not recipe.include_extractive:
        return UNREVIEWED_EXTRACTIVE
    return ""


def select(
    run: ReviewedRun, verdicts: Verdicts, recipe: Recipe, calls: Collection[Call]
) -> Iterator[Selection | Dropped]:
    judgements = verdicts.of_events(run.replays)
    judged = [
        (kept.event.turn, judgements[kept.id])
        for replay in run.replays
        for kept in replay.events
        if kept.id in judgements and isinstance(kept.event, Intervention)
    ]
    wanting = verdicts.pivot_turns | {turn for turn, one in judged if one.wants_reminder}
    marked = wanting | {turn for turn, _ in judged}
    for replay in run.replays:
        chosen = []
        for kept in replay.events:
            event = kept.event
            if isinstance(event, Failure) and event.stage in calls and replay.current:
                yield Dropped("the memory call failed")
            if CALL_OF_KIND.get(event.kind) not in calls:
                continue
            is_decision = isinstance(event, Intervention)
            if kept.id in judgements:
                at_reminder = is_decision and event.turn in wanting
                chosen.append(Chosen(kept, judgements[kept.id], at_reminder))
            elif is_decision and event.turn in marked:
                yield Dropped("memory's own decision at a turn that a label marks")
            elif isinstance(event, Intervention) and event.text is None:
                yield Dropped(NOT_SAMPLED)
            elif reason := why_not_unreviewed(kept, recipe):
                yield Dropped(reason, _call_count(kept))
            elif replay.current or kept.origin == "asked":
                chosen.append(Chosen(kept, Judgement()))
            else:
                yield Dropped("a newer replay replaces it", _call_count(kept))
        if chosen:
            yield Selection(replay, sorted(chosen, key=_place))


def _call_count(kept: KeptEvent) -> int:
    return len(kept.event.pages) if isinstance(kept.event, Recall) else 1


def _place(chosen: Chosen) -> tuple[int, int]:
    return chosen.kept.event.turn, chosen.kept.id
