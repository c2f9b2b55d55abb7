"""The memory agent's two phases before a turn: update the bank, then remind or stay silent."""

from collections.abc import Sequence
from itertools import chain, takewhile

from msgspec.structs import replace

from memory.events import BankUpdate, Failure, Intervention
from memory.proactive.retrieval import retrieve
from memory.proactive.schedule import repeats_error
from memory.settings import BEFORE_CHANGES
from memory.state.bank import Entry
from memory.state.history import History
from memory.state.requests import Engine, EngineError, InterventionAnswer
from memory.text.tokens import Count, first_lines

REMINDER_FRAME = "<memory_context>\n{}\nThis may be out of date: check it first.\n</memory_context>"


def intervene(history: History, engine: Engine) -> str:
    """Record the phases that are due before the agent acts. Gives the reminder, if any."""
    mode = history.settings.reminders
    if mode == "off":
        return ""
    if mode != "no-bank" and history.is_bank_due:
        _update_bank(history, engine)
    if mode == BEFORE_CHANGES and not repeats_error(history.turns):
        return ""
    return remind(history, engine)


def has_decided(history: History) -> bool:
    """Whether the second phase has been tried for the next turn."""
    return any(
        isinstance(event, Intervention)
        or (isinstance(event, Failure) and event.stage == "intervention")
        for event in takewhile(lambda e: e.turn >= history.next_turn, reversed(history.events))
    )


def remind(history: History, engine: Engine, held_back: str = "") -> str:
    """Record the second phase. `held_back` is the reply that a reminder would stop."""
    try:
        answer = _decide(history, engine)
    except EngineError as error:
        history.record_failure("intervention", error)
        return ""
    history.record(
        Intervention(
            turn=history.next_turn,
            text=answer.text,
            forgetting=answer.forgetting,
            entries=tuple(filter(history.bank.get, answer.entries)),
            cites=history.cited(answer.cites),
            calls=answer.calls,
            held_back=held_back if answer.text else "",
        )
    )
    return answer.text or ""


def framed(reminder: str, tokens: int, count: Count) -> str:
    """A reminder as the agent reads it, in at most `tokens`."""
    text = reminder and first_lines(reminder, tokens - count(REMINDER_FRAME) - 2, count)
    return REMINDER_FRAME.format(text) if text else ""


def _update_bank(history: History, engine: Engine) -> None:
    try:
        answer = engine.bank(history.bank_request())
    except EngineError as error:
        history.record_failure("bank", error)
        return
    if answer.operations or answer.calls:
        turn = history.next_turn
        cited = [replace(each, cites=history.cited(each.cites)) for each in answer.operations]
        cites = history.cited(chain(answer.cites, *(each.cites for each in cited)))
        operations = history.bank.settle(cited, turn)
        history.record(
            BankUpdate(turn=turn, operations=operations, cites=cites, calls=answer.calls)
        )


def _decide(history: History, engine: Engine) -> InterventionAnswer:
    request = history.intervention_request()
    match history.settings.reminders:
        case "whole-bank":
            return _listed(history.bank.entries)
        case "retrieval":
            return _listed(retrieve(history.turns[-1].text, history.bank.entries))
    return engine.intervention(request)


def _listed(entries: Sequence[Entry]) -> InterventionAnswer:
    return InterventionAnswer(
        "\n".join(f"- {entry.content}" for entry in entries) or None,
        entries=tuple(entry.id for entry in entries),
        cites=tuple(turn for entry in entries for turn in entry.cites),
    )
