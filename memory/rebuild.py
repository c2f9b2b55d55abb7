"""The requests behind a replay's events, made again from its turns, settings and earlier events."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memory.engines.base import (
    Answer,
    BankAnswer,
    InterventionAnswer,
    InterventionRequest,
    RecallAnswer,
    RecallRequest,
    Request,
    TextAnswer,
)
from memory.events import AnyEvent, BankUpdate, Compaction, Intervention, Page, Recall
from memory.history import History
from memory.paging.pages import RawPage
from memory.paging.recall import pages_before
from memory.settings import MemorySettings
from memory.transcript import Turn

JUDGED_REMINDERS = ("selective", "always", "no-bank")


class Exchange(NamedTuple):
    request: Request
    answer: Answer


def walk(
    turns: Sequence[Turn], settings: MemorySettings, events: Iterable[AnyEvent]
) -> Iterator[tuple[AnyEvent, tuple[Exchange, ...]]]:
    """Each event, with the exchanges that produced it: one per page for a recall, none for an
    event that no engine wrote. Reviewers' recalls may follow the replay's own events."""
    history = History(settings)
    for event in events:
        history.turns += turns[history.next_turn : event.turn]
        yield event, _exchanges(history, event)
        history.record(event)


def intervention_request(
    turns: Sequence[Turn], settings: MemorySettings, events: Iterable[AnyEvent], turn: int
) -> InterventionRequest:
    """What the memory agent had before it when it decided on `turn`, which is 1 or later."""
    history = History(settings)
    history.turns += turns[:turn]
    for event in events:
        if event.turn < turn or (event.turn == turn and isinstance(event, BankUpdate)):
            history.record(event)
    return history.intervention_request()


def _exchanges(history: History, event: AnyEvent) -> tuple[Exchange, ...]:
    cites, calls = event.cites, event.calls
    request: Request
    answer: Answer
    match event:
        case Recall() if event.max_tokens:
            return tuple(_fold(history, event))
        case Page() if event.cue:
            request = history.cue_request(RawPage.of(event, history.turns), event.tokens)
            answer = TextAnswer(event.cue, cites=cites, calls=calls)
        case Compaction() if event.summary:
            first = history.compaction.last_turn + 1 if history.compaction else event.first_turn
            request = history.summary_request(first, event.last_turn)
            answer = TextAnswer(event.summary, cites=cites, calls=calls)
        case BankUpdate() if history.turns:
            request = history.bank_request()
            answer = BankAnswer(event.operations, cites=cites, calls=calls)
        case Intervention() if history.turns and history.settings.reminders in JUDGED_REMINDERS:
            request = history.intervention_request()
            answer = InterventionAnswer(
                event.text, event.forgetting, event.entries, cites=cites, calls=calls
            )
        case _:
            return ()
    return (Exchange(request, answer),)


def _fold(history: History, recall: Recall) -> Iterator[Exchange]:
    pages = pages_before(history, recall.turn, max(recall.pages))
    drafts, steps = ("", *recall.drafts), len(recall.pages)
    for step, number in enumerate(recall.pages, 1):
        draft, calls = drafts[step - 1], recall.calls[step - 1 : step]
        request = RecallRequest(
            recall.intent, pages[number - 1], draft, step, steps, recall.max_tokens
        )
        if step < steps:
            yield Exchange(request, RecallAnswer(drafts[step], calls=calls))
        else:
            answer = RecallAnswer(
                recall.text, recall.caveats, recall.passages, cites=recall.cites, calls=calls
            )
            yield Exchange(request, answer)
