"""A page's cue: what was done, then what was asked, confirmed, ruled out and left open."""

from collections import Counter

from memory.engines.base import CueRequest, TextAnswer
from memory.engines.extractive.choosing import most_telling
from memory.engines.extractive.notes import Note, render
from memory.engines.extractive.statements import call_label
from memory.paging.pages import RawPage
from memory.prose import excerpt
from memory.steps import steps_of
from memory.tokens import estimate_tokens
from memory.values import used_values

SECTIONS = {
    "Asked": ("request",),
    "Confirmed": ("fact",),
    "Reported": ("said",),
    "Concluded": ("diagnosis",),
    "Ruled out": ("ruled_out",),
    "Open": ("blocker", "doubt"),
    "Leads": ("lead",),
}
SECTION_TOKENS = 12
NAMED_TOOLS = 3


def write_cue(request: CueRequest, notes: list[Note]) -> TextAnswer:
    headline = _headline(request.page)
    room = request.max_tokens - estimate_tokens(headline) - SECTION_TOKENS
    # A call's arguments are not facts, and the headline has those that matter.
    chosen = most_telling((n for n in notes if not (n.source.by_agent and n.kind == "fact")), room)
    overcome = _overcome(request.page)
    sections: dict[str, list[Note]] = {title: [] for title in SECTIONS}
    for note in chosen:
        kind = "ruled_out" if note.kind == "blocker" and note.source.turn in overcome else note.kind
        sections[next(title for title, kinds in SECTIONS.items() if kind in kinds)].append(note)
    lines = [f"{title}:\n{render(group)}" for title, group in sections.items() if group]
    cites = tuple(note.source.turn for note in chosen)
    return TextAnswer("\n".join((headline, *lines)), cites=cites)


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
        use.value.rpartition("/")[2] if use.value.startswith("/") else use.value
        for call in calls
        for use in used_values(call)[:4]
        if len(use.value) < 80 and not use.value.isalpha() and not use.value.isdigit()
    )
    about = ", ".join(value for value, _ in subjects.most_common(2) if value)
    return f"{where}: {done}" + (f" ({about})" if about else "")


def _overcome(page: RawPage) -> set[int]:
    """The turns whose failed calls were followed, on this page, by a success with the same tool."""
    worked: set[str] = set()
    turns = set()
    for turn in reversed(page.turns):
        for step in reversed(list(steps_of(turn))):
            subject = step.signature if step.command else step.call.name
            if not step.failed:
                worked.add(subject)
            elif subject in worked:
                turns.add(turn.number)
    return turns
