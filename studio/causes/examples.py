"""The runs that best show a cause, each with what was said of it and the turns that matter."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from annotation.causes.asking import CLOSING_TURNS, closing_turns
from annotation.causes.failures import FailedRun
from annotation.causes.grouping import Cause, CauseMember
from annotation.causes.likeness import centrality
from annotation.selection.requests import distinct_requests
from memory.files.json_values import at, text
from memory.store.grades import reasons_of
from memory.store.models import Run
from memory.store.turns import load_turns
from memory.text.prose import excerpt
from memory.text.wrappers import unwrapped
from memory.transcript import Message, seen_turns

REASONS_SHOWN = 3
MESSAGES_SHOWN = 4
"""Of one turn."""
SPEAKERS = {"assistant": "Agent", "user": "User", "tool": "Result"}
Clean = Callable[[Any], Any]


class Line(Struct):
    speaker: str
    text: str
    turn: int | None = None


class CauseExample(Struct):
    run: int
    title: str
    request: str
    turn: int
    """The pivot, or else the turn that the grader points at, or else the last."""
    statements: list[Line]
    messages: list[Line]


def best_members(cause: Cause, count: int) -> list[CauseMember]:
    """Confirmed before diagnosed, typical before odd, and each from another task if possible."""
    texts = (m.failure.note_text or _summary(m.failure) for m in cause.members)
    typicality = dict(zip(cause.runs, centrality(list(texts)), strict=True))

    def merit(member: CauseMember) -> tuple[bool, bool, float]:
        return member.is_confirmed, bool(member.failure.note), typicality[member.failure.run]

    ranked = sorted(cause.members, key=merit, reverse=True)
    firsts = {member.failure.task: member.failure.run for member in reversed(ranked)}
    return sorted(ranked, key=lambda m: firsts[m.failure.task] != m.failure.run)[:count]


def turn_of(failure: FailedRun) -> int | None:
    turns = [note.turn for note in failure.notes] + [failure.reason and failure.reason.turn]
    return next((turn for turn in turns if isinstance(turn, int)), None)


def examples_of(
    members: Sequence[CauseMember], clean: Clean = lambda value: value
) -> list[CauseExample]:
    """`clean` gets each text before it is cut short."""
    runs = Run.objects.select_related("project").in_bulk([m.failure.run for m in members])
    requests = distinct_requests(list(runs.values()))
    examples = []
    for failure in (member.failure for member in members if member.failure.run in runs):
        run = runs[failure.run]
        turn = run.turn_count if (pointed := turn_of(failure)) is None else pointed
        first = max(turn + 1 - (CLOSING_TURNS if pointed is None else 2), 1)
        turns = seen_turns(load_turns(run, first, turn))
        if pointed is None:
            turns = closing_turns(turns[:-1]) + turns[-1:]
        messages = [
            line
            for shown in turns
            for message in shown.messages[:MESSAGES_SHOWN]
            for line in _lines(message, shown.number, clean)
        ]
        request = excerpt(clean(requests[run.pk]), 200)
        statements = list(_statements(run, failure, clean))
        examples.append(CauseExample(run.pk, str(run), request, turn, statements, messages))
    return examples


def _summary(failure: FailedRun) -> str:
    return failure.reason.summary if failure.reason else ""


def _statements(run: Run, failure: FailedRun, clean: Clean) -> Iterator[Line]:
    if goal := text(at(run.details.values.answer_key, "task", "instruction")):
        yield Line("Answer key", _ends(clean(goal)))
    reasons = sorted(reasons_of(run), key=lambda reason: reason != failure.reason)
    for reason in reasons[:REASONS_SHOWN]:
        yield Line("Grader", excerpt(clean(reason.summary), 400), reason.turn)
    if more := reasons[REASONS_SHOWN:]:
        yield Line("Grader", f"And {len(more):,} more.")
    for note in failure.notes[:2]:
        verdict = "No one turn decided the outcome." if note.turn is None else "This is the pivot."
        yield Line(note.speaker, excerpt(clean(note.text), 700) or verdict, note.turn)
        if quote := note.body.get("quote"):
            words = excerpt(clean(quote["text"]), 300)
            yield Line("Evidence", f"“{words}”", note.body.get("evidence_turn"))
        if reminder := note.body.get("reminder"):
            yield Line("Suggested reminder", excerpt(clean(reminder), 400))


def _ends(text: str, each: int = 260) -> str:
    """A long message often has what matters most at its end."""
    line = " ".join(text.split())
    if len(line) <= 2 * each:
        return line
    return f"{excerpt(line, each).removesuffix('…')} […] {line[-each:].partition(' ')[2]}"


def _lines(message: Message, turn: int, clean: Clean) -> Iterator[Line]:
    speaker = "Harness" if message.from_harness else SPEAKERS.get(message.role, "System")
    if message.content.strip():
        each = 130 if message.role == "tool" or message.from_harness else 260
        yield Line(speaker, _ends(_plain(clean(message.content)), each), turn)
    elif message.role == "assistant" and not (message.tool_calls or message.unseen):
        thought = excerpt(clean(message.reasoning), 300)
        yield Line(
            speaker, f"(no reply) It had reasoned: {thought}" if thought else "(no reply)", turn
        )
    for call in message.tool_calls[:MESSAGES_SHOWN]:
        arguments = clean(call.arguments)
        # A lone command or query reads better without JSON's quotes and escapes.
        if isinstance(arguments, dict) and [*map(type, arguments.values())] == [str]:
            [(name, value)] = arguments.items()
            arguments = f"{name}: {value}"
        yield Line(f"{speaker} calls", f"{call.name} {_ends(text(arguments))}", turn)


def _plain(content: str) -> str:
    """A command's output, without its harness's envelope."""
    fields = [field for field in unwrapped(content) if field.text]
    return " ".join(f"({f.label} {f.text})" if f.label else f.text for f in fields) or content
