"""What a recall should admit: thin evidence, sources that disagree, or no answer at all."""

import re
from collections.abc import Iterator, Set

from memory.engines.extractive.notes import Note
from memory.events import Caveat
from memory.text.prose import quoted
from memory.text.relevance import topic_words, words
from memory.text.values import identifiers

MAX_OF_A_KIND = 2


def coverage(intent: str, answered: Set[str], notes: list[Note]) -> Iterator[Caveat]:
    if not notes:
        yield Caveat("not_covered", "Nothing on the pages that were read matches the intent.")
        return
    if absent := [value for value in identifiers(intent) if not answered >= set(words(value))]:
        yield Caveat("not_covered", f"The pages that were read do not mention {', '.join(absent)}.")
        return
    terms = {word: stems for word in re.findall(r"\w+", intent) if (stems := {*topic_words(word)})}
    missing = [word for word, stems in terms.items() if len(stems & answered) * 2 < len(stems)]
    if len(missing) * 2 >= len(terms) > 0:
        yield Caveat(
            "thin", f"Only part of the intent is matched. Not found: {', '.join(missing)}."
        )
    elif all(note.source.by_agent for note in notes):
        yield Caveat("thin", "This rests on the agent's own words. No result confirms it.")


def conflicts(notes: list[Note], same_tool: bool) -> list[Caveat]:
    """Fields of one record that were given two values in different turns."""
    first: dict[tuple[str, str, str], Note] = {}
    found = []
    for note in sorted(notes, key=lambda note: note.source.turn):
        if note.shape != "field" or note.opens_record or not note.anchor or note.source.by_agent:
            continue
        if note.anchor.anchor or not note.source.tool:
            continue  # An item within a record, such as one date of a flight, may well differ.
        key, _, value = note.text.partition(": ")
        tool = note.source.label or note.source.tool if same_tool else ""
        other = first.setdefault((note.anchor.text, key, tool), note)
        if other.text != note.text and other.source.turn != note.source.turn:
            before = other.text.partition(": ")[2]
            text = (
                f"For {note.anchor.text}, {key} is {before} at turn {other.source.turn} "
                f"but {value} at turn {note.source.turn}."
            )
            found.append(Caveat("conflict", text))
    return found[:MAX_OF_A_KIND]


def doubts(notes: list[Note]) -> list[Caveat]:
    return [
        Caveat("thin", f"Left open at turn {note.source.turn}: {quoted(note.text, 160)}")
        for note in notes
        if note.kind == "doubt"
    ][:MAX_OF_A_KIND]
