"""A page's cue: what was done, then what was asked, confirmed, ruled out and left open."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from memory.engines.extractive.choosing import cost, fit, most_telling
from memory.engines.extractive.notes import READABLE, Kind, Note, NoteSource, render
from memory.state.pages import RawPage
from memory.state.requests import CueRequest, TextAnswer
from memory.text.effects import changing_part
from memory.text.prose import excerpt
from memory.text.statements import call_label
from memory.text.steps import Step, steps_of
from memory.text.tokens import estimate_tokens
from memory.text.values import identifiers, leaves
from memory.transcript import ToolCall

SECTIONS: dict[Kind, str] = {
    "request": "Asked",
    "fact": "Confirmed",
    "done": "Done",
    "said": "Reported",
    "diagnosis": "Concluded",
    "ruled_out": "Ruled out",
    "blocker": "Open",
    "doubt": "Open",
    "lead": "Leads",
}
SECTION_TOKENS = 12
NAMED_TOOLS = 3
LINES_ALIKE = 3

_SUBJECT = re.compile(r"^(?=.*[A-Za-z])(?=\D*\d\D*\d)[\w-]{5,40}$|^[A-Z]{6}$|\w\.[a-z]{1,4}$")


def write_cue(request: CueRequest, notes: list[Note]) -> TextAnswer:
    page = request.page
    headline = _headline(page)
    room = request.max_tokens - estimate_tokens(headline) - SECTION_TOKENS
    is_later_part = page.span is not None and page.span[0] > 0
    steps = [] if is_later_part else [step for turn in page.turns for step in steps_of(turn)]
    candidates = _candidates(notes)
    # Results always have the most values, so what was done and what was said go first.
    chosen = fit(_changes(steps), room // 4)
    stated = [note for note in candidates if note.kind not in ("fact", "said")]
    chosen += most_telling(stated, room * 2 // 5)
    rest = [note for note in candidates if note not in chosen]
    chosen += most_telling(rest, room - cost(chosen), taken_up=_taken_up(notes))
    overcome = _overcome(steps)
    sections: dict[str, list[Note]] = {title: [] for title in SECTIONS.values()}
    for note in chosen:
        kind = "ruled_out" if note.kind == "blocker" and note.source.turn in overcome else note.kind
        sections[SECTIONS[kind]].append(note)
    lines = [f"{title}:\n{render(group)}" for title, group in sections.items() if group]
    cites = tuple(note.source.turn for note in chosen)
    return TextAnswer("\n".join((headline, *lines)), cites=cites)


def _changes(steps: list[Step]) -> Iterator[Note]:
    """The calls that changed something, latest first."""
    labels: dict[str, int] = {}
    for step in steps:
        if step.changes and not step.failed:
            command = excerpt(changing_part(step.command).partition("<<")[0], 70)
            labels[f"`{command}`" if command else call_label(step.call, 70)] = step.turn
    for label, turn in sorted(labels.items(), key=lambda item: -item[1]):
        yield Note(NoteSource(turn, 0, ""), 0, "done", "sentence", label, frozenset(), 1.0)


def _taken_up(notes: list[Note]) -> set[str]:
    """The values that someone went on to speak of, or to pass whole to a call."""
    spoken = (note for note in notes if note.shape == "sentence" or note.source.by_agent)
    return set().union(*(note.values for note in spoken if note.shape != "line"))


def _candidates(notes: list[Note]) -> list[Note]:
    # A call's arguments are not facts, and the headline has those that matter.
    given = [note for note in notes if not note.is_argument]
    readable = [note for note in given if note.shape == "field" or note.weight >= READABLE]
    return list(_varied(readable or given))


def _varied(notes: list[Note]) -> Iterator[Note]:
    """Of lines that differ only in their numbers, as in a progress log, the first few."""
    seen: dict[bytes, int] = {}
    for note in notes:
        if note.shape == "line":
            form = note.text.encode(errors="replace").translate(None, b"0123456789")
            seen[form] = seen.get(form, 0) + 1
            if seen[form] > LINES_ALIKE:
                continue
        yield note


def _headline(page: RawPage) -> str:
    first, last = page.turns[0].number, page.turns[-1].number
    where = f"Turns {first}-{last}" if last > first else f"Turn {first}"
    if page.span:
        where += ", continued" if page.span[0] else ", first part"
    calls = [call for turn in page.turns for call in turn.tool_calls]
    if not calls:
        speakers = dict.fromkeys(
            m.speaker for turn in page.turns for m in turn.messages if m.speaker
        )
        return f"{where}: " + (excerpt(", ".join(speakers), 80) or "conversation")
    if len(calls) == 1:
        return f"{where}: {call_label(calls[0], 70)}"
    tools = Counter(call.name for call in calls).most_common(NAMED_TOOLS)
    done = ", ".join(name if times == 1 else f"{name} ×{times}" for name, times in tools)
    subjects = Counter(
        value.rpartition("/")[2] for call in calls for value in islice(_subjects(call), 3)
    )
    about = ", ".join(value for value, _ in subjects.most_common(2) if value)
    return f"{where}: {done}" + (f" ({about})" if about else "")


def _subjects(call: ToolCall) -> Iterator[str]:
    """The ids and file names that a call starts with."""
    for _, text in leaves(call.arguments):
        yield from filter(_SUBJECT.search, identifiers(text[:200].partition("\n")[0]))


def _overcome(steps: list[Step]) -> set[int]:
    """The turns whose failed calls were followed, on this page, by a success with the same tool."""
    worked: set[str] = set()
    turns = set()
    for step in reversed(steps):
        subject = step.signature if step.command else step.call.name
        if not step.failed:
            worked.add(subject)
        elif subject in worked:
            turns.add(step.turn)
    return turns
