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
    paths_of,
    text_written,
)
from memory.text.output import error_shown
from memory.text.prose import excerpt, listed, said, thought
from memory.text.relevance import vocabulary
from memory.text.statements import MAX_SENTENCE, sentences
from memory.text.steps import Step, steps_of
from memory.text.tokens import estimate_tokens
from memory.text.values import identifiers, leaves
from memory.transcript import Turn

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
NAMED_SUBJECTS = 2
SAME_POINT = 0.6
POINTS_COMPARED = 8

_SUBJECT = re.compile(
    r"^(?=.*[A-Za-z])(?=\D*\d\D*\d)[\w-]{5,40}$|^(?=.*[A-Z])[A-Z\d]{6}$|\w\.[a-z]{1,4}$"
)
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
    chosen = fit(_failures(actions), room // 3) or fit(_failures(actions, terse=True), room // 2)
    chosen += fit(_changes(actions), max(room // 4, room // 2 - cost(chosen)))
    stated = [note for note in notes if note.kind not in ("fact", "said")]
    chosen += most_telling(stated, min(room * 2 // 5, room - cost(chosen)))
    if outputs:  # What the agent made of an output says more than a few lines of it.
        findings = (note for note in notes if note.kind == "said")
        chosen += most_telling(findings, (room - cost(chosen)) // 3)
    first_lines = (note for lines in outputs for note in lines[:FIRST_LINES])
    chosen += fit(first_lines, (room - cost(chosen)) * 3 // 4)
    taken = set(chosen)
    rest = [note for note in notes if note not in taken]
    chosen += most_telling(rest, room - cost(chosen), taken_up=_taken_up(page, notes))
    more_lines = (note for lines in outputs for note in lines if note not in taken)
    chosen += fit(more_lines, room - cost(chosen))
    if len(chosen) < (FEWEST_NOTES if steps else 1):
        chosen += fit(_own_words(turns, chosen), room - cost(chosen))
    chosen = chosen or fit(_changes(steps), room)
    sections = {title: [n for n in chosen if n.kind == kind] for kind, title in SECTIONS.items()}
    lines = [
        f"{title}:\n{render(group, names_others=True)}"
        for title, group in sections.items()
        if group
    ]
    cites = tuple(note.source.turn for note in chosen)
    return TextAnswer("\n".join((headline, *lines)), cites=cites)


def _action(step: Step, kind: Kind, text: str) -> Note:
    return Note(NoteSource(step.turn, 0, ""), 0, kind, "sentence", text, frozenset(), 1.0)


def _found_nothing(step: Step) -> bool:
    return step.failed and is_search(step) and not step.complaint


def _failures(steps: list[Step], terse: bool = False) -> Iterator[Note]:
    """The latest first, and each error once. A `terse` one leaves out the call's arguments."""
    retries: dict[str, Step] = {}
    errors: set[str] = set()
    for step in reversed(steps):
        if not step.failed:
            retries[step.signature] = step
        elif _found_nothing(step):
            yield _action(step, "ruled_out", f"{brief(step, 70)} found nothing")
        elif (error := step.cause or step.complaint or step.signature) not in errors:
            errors.add(error)
            call = step.call.name if terse else brief(step, 60)
            text = f"{call}: {excerpt(step.cause or step.complaint, 130) or 'no output'}"
            yield _action(step, "blocker", text + _outcome(retries.get(step.signature)))


def _outcome(retry: Step | None) -> str:
    if retry is None:
        return ""
    if error := error_shown(retry.result):
        return f" (at turn {retry.turn} it printed {excerpt(error, 90)})"
    return f" (worked at turn {retry.turn})"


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
            is_whole = is_whole and not sentence.count("`") % 2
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
    # A field that only repeats the call is in the heading already.
    readable = [
        note
        for note in readable
        if not note.anchor
        or note.opens_record
        or f"{note.text.replace(': ', '=')}," not in note.source.label.replace(")", ",")
    ]
    return _said_once(list(_varied(readable or notes)))


def _said_once(notes: list[Note]) -> list[Note]:
    """Of the turns in which a speaker makes one point in other words, the latest."""
    kept: list[Note] = []
    points: dict[str, list[tuple[int, set[str]]]] = {}
    for note in reversed(notes):
        if note.shape == "sentence" and note.kind != "request" and note.source.label != "agent":
            terms, later = vocabulary(note.text), points.setdefault(note.source.label, [])
            if any(
                turn != note.source.turn and len(terms & other) > SAME_POINT * len(terms)
                for turn, other in later[-POINTS_COMPARED:]
            ):
                continue
            later.append((note.source.turn, terms))
        kept.append(note)
    return kept[::-1]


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
    used = {name: [step for step in steps if step.call.name == name] for name, _ in tools}
    # Subjects stand beside their own tool, so that they are not taken for another's.
    about: dict[str, str] = {}
    told: set[str] = set()
    for name in sorted(used, key=lambda name: (not failed[name], -_effect(used[name]))):
        values = _about(used[name])
        is_aside = told and (any(map(is_file, told)) or len(told) > NAMED_SUBJECTS)
        if not is_aside and not told.issuperset(shown := values[:NAMED_SUBJECTS]):
            about[name] = f" ({', '.join(shown)}{', …' * (len(values) > len(shown))})"
            told.update(shown)
    done = (_counted(name, times, failed[name], about.get(name, "")) for name, times in tools)
    return f"{where}: {', '.join(done)}"


def _effect(steps: list[Step]) -> int:
    return any(step.changes for step in steps) + any(map(files_changed, steps))


def _counted(tool: str, times: int, failed: int, about: str) -> str:
    if times == 1:
        return tool + " failed" * failed + about
    return f"{tool} ×{times}{about}" + (f" with {failed} failed" if failed else "")


def _about(steps: list[Step]) -> list[str]:
    """What one tool's calls were about. For one that failed, what its error names, if anything."""
    subjects = Counter(file_name(value) for step in steps for value in islice(_subjects(step), 3))
    values = [value for value, _ in subjects.most_common() if value]
    if len(steps) == 1 and steps[0].failed:
        blamed = (value for value in _subjects(steps[0]) if value in steps[0].complaint)
        return list(dict.fromkeys(map(file_name, blamed))) or values[:1]
    return values


def _subjects(step: Step) -> Iterator[str]:
    """The files that a call is given, or else the ids and file names that it starts with."""
    paths = [] if step.command else list(paths_of(step))
    for text in paths or (text for _, text in leaves(step.call.arguments)):
        found = identifiers(text[:200].partition("\n")[0])
        yield from filter(is_file if step.command else _SUBJECT.search, found)
