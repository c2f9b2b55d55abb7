"""A page's cue: what was asked, what was done and what failed, and what was learned."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from memory.engines.extractive.choosing import cost, fit, most_telling
from memory.engines.extractive.excerpts import excerpt_of, is_code
from memory.engines.extractive.note_taking import conclusions
from memory.engines.extractive.notes import READABLE, Kind, Note, NoteSource, render
from memory.engines.extractive.page_notes import turns_on
from memory.state.pages import RawPage
from memory.state.requests import CueRequest, TextAnswer
from memory.text.code import (
    brief,
    file_name,
    files_changed,
    files_written,
    is_file,
    is_search,
    text_written,
)
from memory.text.effects import command_of
from memory.text.prose import excerpt, listed, said, thought
from memory.text.statements import MAX_SENTENCE, sentences
from memory.text.steps import Step, steps_of
from memory.text.tokens import estimate_tokens
from memory.text.values import identifiers, leaves
from memory.transcript import ToolCall, Turn

SECTIONS: dict[Kind, str] = {
    "request": "Asked",
    "fact": "Confirmed",
    "done": "Done",
    "blocker": "Failed",
    "said": "Reported",
    "diagnosis": "Concluded",
    "ruled_out": "Ruled out",
    "doubt": "Open",
    "lead": "Leads",
}
SECTION_TOKENS = 12
NAMED_TOOLS = 3
LINES_ALIKE = 3
FIRST_LINES = 3
"""Each output gets this many before any gets more."""
FEWEST_NOTES = 4
MAX_SPOKEN_OF = 30

_SUBJECT = re.compile(r"^(?=.*[A-Za-z])(?=\D*\d\D*\d)[\w-]{5,40}$|^[A-Z]{6}$|\w\.[a-z]{1,4}$")
_CODE_SPAN = re.compile(r"`([\w./]{5,80})(?:\(\))?`")


def write_cue(request: CueRequest, given: list[Note]) -> TextAnswer:
    """`given` are the page's notes of all but code and the agent's own words."""
    page, turns = request.page, turns_on(request.page)
    steps = [step for turn in page.turns for step in steps_of(turn)]
    headline = _headline(page, steps)
    room = request.max_tokens - estimate_tokens(headline) - SECTION_TOKENS
    actions = [] if page.span and page.span[0] else steps
    notes = _candidates([*given, *(note for turn in turns for note in conclusions(turn))])
    outputs = _outputs(turns, labelled=len(steps) > 1)
    # Results always have the most values, so what happened and what was said go first.
    chosen = fit(_failures(actions), room // 3)
    chosen += fit(_changes(actions), max(room // 4, room // 2 - cost(chosen)))
    stated = [note for note in notes if note.kind not in ("fact", "said")]
    chosen += most_telling(stated, min(room * 2 // 5, room - cost(chosen)))
    first_lines = (note for lines in outputs for note in lines[:FIRST_LINES])
    chosen += fit(first_lines, (room - cost(chosen)) * 3 // 4)
    taken = set(chosen)
    rest = [note for note in notes if note not in taken]
    chosen += most_telling(rest, room - cost(chosen), taken_up=_taken_up(page, notes))
    more_lines = (note for lines in outputs for note in lines if note not in taken)
    chosen += fit(more_lines, room - cost(chosen))
    if len(chosen) < FEWEST_NOTES:
        chosen += fit(_own_words(turns, chosen), room - cost(chosen))
    chosen = chosen or fit(_changes(steps), room)
    sections = {title: [n for n in chosen if n.kind == kind] for kind, title in SECTIONS.items()}
    lines = [f"{title}:\n{render(group)}" for title, group in sections.items() if group]
    cites = tuple(note.source.turn for note in chosen)
    return TextAnswer("\n".join((headline, *lines)), cites=cites)


def _action(step: Step, kind: Kind, text: str) -> Note:
    return Note(NoteSource(step.turn, 0, ""), 0, kind, "sentence", text, frozenset(), 1.0)


def _found_nothing(step: Step) -> bool:
    return step.failed and is_search(step) and not step.complaint


def _failures(steps: list[Step]) -> Iterator[Note]:
    """The latest first, and each error once."""
    worked: dict[str, int] = {}
    errors: set[str] = set()
    for step in reversed(steps):
        if not step.failed:
            worked[step.signature] = step.turn
        elif _found_nothing(step):
            yield _action(step, "ruled_out", f"{brief(step, 70)} found nothing")
        elif (step.complaint or step.signature) not in errors:
            errors.add(step.complaint or step.signature)
            text = f"{brief(step, 60)}: {excerpt(step.complaint, 130) or 'no output'}"
            later = (
                f" (worked at turn {worked[step.signature]})" if step.signature in worked else ""
            )
            yield _action(step, "blocker", text + later)


def _changes(steps: list[Step]) -> Iterator[Note]:
    """The calls that changed something, the latest first."""
    told = set()
    for step in reversed(steps):
        if step.changes and not step.failed:
            if written := files_written(step):
                text = f"wrote {listed(written[:3])}"
            elif not step.command and (edited := files_changed(step)):
                new = excerpt(text_written(step, edited[0]), 90)
                text = f"edited {listed(list(map(file_name, edited[:3])))}"
                text += f": `{new}`" if new else ""
            else:
                text = brief(step, 110 if step.command else 70)
            if text not in told:
                told.add(text)
                yield _action(step, "done", text)


def _outputs(turns: Sequence[Turn], labelled: bool) -> list[list[Note]]:
    """An excerpt of each command and file, the latest first. A later run replaces an earlier."""
    excerpts: dict[str, list[Note]] = {}
    spoken_of: set[str] = set()
    for turn in reversed(turns):
        for step in reversed(list(steps_of(turn))):
            if step.signature not in excerpts and is_code(step):
                label = brief(step) + " failed" * step.failed if labelled or step.failed else ""
                excerpts[step.signature] = excerpt_of(step, label, spoken_of)
        if turn.messages:
            spoken = f"{turn.messages[0].content[:1_500]}\n{turn.messages[0].reasoning[:1_500]}"
            spoken_of = set(_CODE_SPAN.findall(spoken)[:MAX_SPOKEN_OF])
    return list(excerpts.values())


def _own_words(turns: Sequence[Turn], chosen: list[Note]) -> Iterator[Note]:
    """For a page with little else: what the agent last set out to do, and what led to that."""
    told = {note.text for note in chosen}
    for turn in (turn for turn in reversed(turns) if turn.number and turn.messages):
        source = NoteSource(turn.number, 2, turn.messages[0].speaker or "agent", by_agent=True)
        ending = list(enumerate(sentences(f"{thought(turn)}\n{said(turn)}")))[-FEWEST_NOTES:]
        for place, sentence in reversed(ending):
            is_whole = sentence.count(" ") > 4 and sentence[0].isupper() and sentence[-1] in ".:!"
            if is_whole and sentence not in told and len(sentence) <= MAX_SENTENCE:
                yield Note(source, place, "said", "sentence", sentence, frozenset(), 1, place=place)


def _taken_up(page: RawPage, notes: list[Note]) -> set[str]:
    """The values that someone went on to speak of, or to pass whole to a call."""
    calls = (call for turn in page.turns for call in turn.tool_calls)
    passed = {text for call in calls for _, text in leaves(call.arguments) if len(text) < 80}
    return passed.union(*(note.values for note in notes if note.shape == "sentence"))


def _candidates(notes: list[Note]) -> list[Note]:
    # Failures are told from the steps, so that they are told once.
    notes = [note for note in notes if note.kind != "blocker" or not note.source.tool]
    readable = [note for note in notes if note.shape == "field" or note.weight >= READABLE]
    return list(_varied(readable or notes))


def _varied(notes: list[Note]) -> Iterator[Note]:
    """Of lines that differ only in their numbers, as in a log, the first few."""
    seen: Counter[bytes] = Counter()
    for note in notes:
        if note.shape == "line":
            form = note.text.encode(errors="replace").translate(None, b"0123456789")
            seen[form] += 1
            if seen[form] > LINES_ALIKE:
                continue
        yield note


def _headline(page: RawPage, steps: list[Step]) -> str:
    """It may be all that stays in view, so it never names a call without saying that it failed."""
    first, last = page.turns[0].number, page.turns[-1].number
    where = f"Turns {first}-{last}" if last > first else f"Turn {first}"
    if page.span:
        where += ", continued" if page.span[0] else ", first part"
    calls = [call for turn in page.turns for call in turn.tool_calls]
    if not calls:
        speakers = dict.fromkeys(
            m.speaker.partition(" (")[0] for turn in page.turns for m in turn.messages if m.speaker
        )
        return f"{where}: " + (excerpt(", ".join(speakers), 80) or "conversation")
    failed = Counter(s.call.name for s in steps if s.failed and not _found_nothing(s))
    if len(calls) == len(steps) == 1:
        return f"{where}: {brief(steps[0], 70)}{' failed' * bool(failed)}"
    tools = Counter(call.name for call in calls).most_common(NAMED_TOOLS)
    done = ", ".join(_counted(name, times, failed[name]) for name, times in tools)
    subjects = Counter(file_name(value) for call in calls for value in islice(_subjects(call), 3))
    about = ", ".join(value for value, _ in subjects.most_common(2) if value)
    return f"{where}: {done}" + (f" ({about})" if about else "")


def _counted(tool: str, times: int, failed: int) -> str:
    if times == 1:
        return tool + " failed" * failed
    return f"{tool} ×{times}" + (f" with {failed} failed" if failed else "")


def _subjects(call: ToolCall) -> Iterator[str]:
    """The ids and file names that a call starts with."""
    for _, text in leaves(call.arguments):
        found = identifiers(text[:200].partition("\n")[0])
        yield from filter(is_file if command_of(call) else _SUBJECT.search, found)
