"""The requests behind a replay's events, made again from its turns, settings and earlier events."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memory.events import AnyEvent, BankUpdate, Compaction, Failure, Intervention, Page, Recall
from memory.paging.recall import find_pages
from memory.settings import BEFORE_CHANGES, MemorySettings
from memory.state.history import History
from memory.state.pages import RawPage
from memory.state.requests import (
    BankAnswer,
    EngineAnswer,
    InterventionAnswer,
    RecallAnswer,
    RecallRequest,
    Request,
    TextAnswer,
)
from memory.transcript import Turn, seen_turns

JUDGED_REMINDERS = ("selective", BEFORE_CHANGES, "always", "no-bank")


class Exchange(NamedTuple):
    request: Request
    answer: EngineAnswer


def walk(
    turns: Sequence[Turn], settings: MemorySettings, events: Iterable[AnyEvent]
) -> Iterator[tuple[AnyEvent, tuple[Exchange, ...]]]:
    """Each event, with the exchanges that produced it: one per page for a recall, none for an
    event that no engine wrote. Reviewers' recalls may follow the replay's own events."""
    history = History(settings)
    for event in events:
        history.turns += seen_turns(turns[history.next_turn : event.turn])
        yield event, _exchanges(history, event)
        history.record(event)


def source_pages(
    turns: Sequence[Turn], settings: MemorySettings, events: Iterable[AnyEvent], recall: Recall
) -> list[RawPage]:
    """The pages that a recall read, with any that were made only for a reviewer's question."""
    return find_pages(
        History.before(recall.turn, turns, settings, events), recall.turn, recall.pages
    )


def failed_requests(
    turns: Sequence[Turn], settings: MemorySettings, events: Sequence[AnyEvent], position: int
) -> tuple[Request, ...]:
    """The requests behind the failure at this position in `events`. The last is the one that
    failed, and any before it are the earlier steps of a recall."""
    failure = events[position]
    if not isinstance(failure, Failure):
        return ()
    history = History.before(failure.turn, turns, settings, events[:position])
    following = events[position + 1] if position + 1 < len(events) else None
    match failure.stage:
        case "recall" if failure.attempt:
            return tuple(_steps(history, failure.attempt))
        case "cue" if isinstance(following, Page):
            return (history.cue_request(RawPage.of(following, turns), following.tokens),)
        case "bank":
            return (history.bank_request(),)
        case "intervention":
            return (history.intervention_request(),)
        case "summary":
            return (history.summary_request(),)
    return ()


def _exchanges(history: History, event: AnyEvent) -> tuple[Exchange, ...]:
    cites, calls = event.cites, event.calls
    request: Request
    answer: EngineAnswer
    match event:
        case Recall() if event.max_tokens:
            return tuple(_fold(history, event))
        case Page() if event.cue:
            request = history.cue_request(RawPage.of(event, history.turns), event.tokens)
            answer = TextAnswer(event.cue, cites=cites, calls=calls)
        case Compaction() if event.summary:
            request = history.summary_request(event.last_turn + 1)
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


def _steps(history: History, recall: Recall) -> Iterator[RecallRequest]:
    pages = find_pages(history, recall.turn, recall.pages)
    for step, (page, draft) in enumerate(zip(pages, ("", *recall.drafts), strict=False), 1):
        yield RecallRequest(recall.intent, page, draft, step, len(pages), recall.max_tokens)


def _fold(history: History, recall: Recall) -> Iterator[Exchange]:
    for request in _steps(history, recall):
        calls = recall.calls[request.step - 1 : request.step]
        if request.step < request.steps:
            yield Exchange(request, RecallAnswer(recall.drafts[request.step - 1], calls=calls))
        else:
            answer = RecallAnswer(
                recall.text, recall.caveats, recall.passages, cites=recall.cites, calls=calls
            )
            yield Exchange(request, answer)
