"""Which of a run's memory events become rows. Nothing here reads a turn or writes a prompt."""

from collections.abc import Collection, Iterator
from math import floor

from msgspec import Struct
from msgspec.structs import replace

from annotation.datasets.examples import Author, Dropped
from annotation.datasets.judging import Judgement, Verdicts
from annotation.datasets.material import KeptEvent, KeptReplay, ReviewedRun
from annotation.datasets.merge import OUTRANKED
from annotation.datasets.recipe import Call, Recipe
from annotation.datasets.split import stable_fraction
from memory.engines.extractive import ExtractiveEngine
from memory.events import Failure, Intervention, Recall
from memory.replays.replay import replay as replay_turns

CALL_OF_KIND: dict[str, Call] = {
    "page": "cue",
    "recall": "recall",
    "bank": "bank",
    "intervention": "intervention",
}
FREE_TO_CHOOSE = ("selective", "no-bank")
"""The modes whose prompt offers both a reminder and silence."""
UNREVIEWED_EXTRACTIVE = "extractive text that no person approved"
UNREVIEWED = "no reviewer judged it"


class Chosen(Struct, frozen=True):
    kept: KeptEvent
    judgement: Judgement
    at_reminder: bool = False
    """A reviewer wants something said at this turn, or marked it, so silence is no target."""


class Selection(Struct, frozen=True):
    replay: KeptReplay
    chosen: list[Chosen]


def author_of(kept: KeptEvent) -> Author:
    return "extractive" if kept.engine == "extractive" else "model"


def why_not_unreviewed(kept: KeptEvent, recipe: Recipe) -> str:
    """Why an engine's text is no target without a person's approval, or "" if it is one."""
    if recipe.kind in ("dpo", "kto"):
        return UNREVIEWED
    if author_of(kept) == "extractive" and not recipe.include_extractive:
        return UNREVIEWED_EXTRACTIVE
    return ""


def select(
    run: ReviewedRun, verdicts: Verdicts, recipe: Recipe, calls: Collection[Call]
) -> Iterator[Selection | Dropped]:
    yield Dropped(OUTRANKED, verdicts.outranked)
    replays, judgements = list(run.replays), dict(verdicts.events)
    if "intervention" in calls:
        yield Dropped("the pivot has no reminder", verdicts.pivots_without_reminder)
        yield from _place_pivots(run, verdicts, replays, judgements)
    marked = verdicts.pivot_turns | {
        review.turn for judgement in judgements.values() for review in judgement.reminders
    }
    for replay in replays:
        chosen, quiet = [], []
        for kept in replay.events:
            event = kept.event
            if isinstance(event, Failure) and event.stage in calls and replay.current:
                yield Dropped("the memory call failed")
            if CALL_OF_KIND.get(event.kind) not in calls:
                continue
            at_reminder = isinstance(event, Intervention) and event.turn in marked
            if kept.id in judgements:
                chosen.append(Chosen(kept, judgements[kept.id], at_reminder))
            elif at_reminder:
                yield Dropped("a reviewer marked this turn")
            elif isinstance(event, Intervention) and event.text is None:
                quiet.append(kept)
            elif reason := why_not_unreviewed(kept, recipe):
                yield Dropped(reason, _call_count(kept))
            elif replay.current or kept.origin == "asked":
                chosen.append(Chosen(kept, Judgement()))
            else:
                yield Dropped("a newer replay replaces it", _call_count(kept))
        silences = _sample_silences(run, quiet, chosen, recipe)
        yield Dropped("silence that was not sampled", len(quiet) - len(silences))
        if chosen:
            yield Selection(replay, sorted(chosen + silences, key=_place))


def _call_count(kept: KeptEvent) -> int:
    return len(kept.event.pages) if isinstance(kept.event, Recall) else 1


def _place(chosen: Chosen) -> tuple[int, int]:
    return chosen.kept.event.turn, chosen.kept.id


def _place_pivots(
    run: ReviewedRun,
    verdicts: Verdicts,
    replays: list[KeptReplay],
    judgements: dict[int, Judgement],
) -> Iterator[Dropped]:
    """Give each pivot's reminder to the newest intervention at its turn, whose prompt it takes."""
    if not verdicts.pivot_reminders:
        return
    places = _interventions(replays)
    if not verdicts.pivot_reminders.keys() <= places.keys():
        replays.append(_replay_now(run))
        places = _interventions(replays[-1:]) | places
    for turn, pivots in verdicts.pivot_reminders.items():
        if turn not in places:
            yield Dropped("the agent never acted", len(pivots))
            continue
        judgement = judgements.get(places[turn], Judgement())
        judgements[places[turn]] = replace(judgement, reminders=[*pivots, *judgement.reminders])


def _interventions(replays: list[KeptReplay]) -> dict[int, int]:
    return {
        kept.event.turn: kept.id
        for replay in replays
        if replay.settings.policy and replay.settings.reminders in FREE_TO_CHOOSE
        for kept in replay.events
        if isinstance(kept.event, Intervention)
    }


def _replay_now(run: ReviewedRun) -> KeptReplay:
    """A replay that is never stored, to fill the bank that an intervention's prompt shows."""
    settings = replace(run.settings, recall="off")
    if settings.reminders not in FREE_TO_CHOOSE:
        settings = replace(settings, reminders="selective")
    events = replay_turns(run.turns, settings, ExtractiveEngine()).events
    kept = [KeptEvent(number - len(events), event) for number, event in enumerate(events)]
    return KeptReplay(settings, kept)


def _sample_silences(
    run: ReviewedRun, quiet: list[KeptEvent], chosen: list[Chosen], recipe: Recipe
) -> list[Chosen]:
    """Sampling within a run keeps its rows the same as other runs are added, and leaves a model
    no way to tell reminders from silences by the task."""
    if recipe.kind == "dpo":
        return []
    counts = [_reminders_in(one) for one in chosen if one.kept.event.kind == "intervention"]
    wanted = floor(recipe.silence_ratio * sum(counts) + stable_fraction("round", run.task))
    wanted -= counts.count(0)
    shuffled = sorted(quiet, key=lambda kept: stable_fraction(run.task, kept.event.turn))
    return [Chosen(kept, Judgement()) for kept in shuffled[: max(wanted, 0)]]


def _reminders_in(chosen: Chosen) -> int:
    judgement = chosen.judgement
    written = len(judgement.reminders) + len(judgement.corrections)
    return written or int(judgement.standing != "rejected")
