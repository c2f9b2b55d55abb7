"""What an evidence turn shows, in its own words.

Hindsight chooses the words and adds none, so the result may stand in a prompt.
"""

import re
from collections import Counter
from collections.abc import Iterator, Set
from itertools import groupby

from msgspec import Struct

from annotation.kinds import Quote
from memory.engines.extractive.note_taking import read_turn
from memory.engines.extractive.notes import Note
from memory.text.prose import listed
from memory.text.relevance import vocabulary
from memory.text.statements import call_label
from memory.text.tokens import estimate_tokens
from memory.transcript import Turn

MAX_TOKENS = 160
MAX_NOTES = 8
MAX_TOPICS = 5
AGENT_WEIGHT = 0.6
"""What a tool or a user said is better evidence than the agent's account of it."""

_TOKEN = re.compile(r"[\w./@$-]+")


class Excerpt(Struct, frozen=True):
    turn: int
    text: str
    words: str
    """The text without what names its speakers."""
    topic: str
    """What the text is about, to ask for it by."""
    failed: bool = False
    """It tells of an attempt that went wrong."""


def excerpt_of(turn: Turn, reminder: str, quote: Quote | None, in_view: Set[str]) -> Excerpt | None:
    """The quote, and the turn's fields and sentences that the reminder draws on besides.

    A word that is not `in_view` at the pivot is worth a line of its own.
    """
    notes, parts = read_turn(turn.seen), []
    quoted = " ".join(quote.text.split()) if quote and quote.text in turn.seen.text else ""
    if estimate_tokens(quoted) > MAX_TOKENS:
        inside = vocabulary(quoted)
        notes = [note for note in notes if vocabulary(note.text) <= inside]
        reminder, quoted = reminder or quoted, ""
    if quote and quoted:
        parts.append(f"{_speaker(turn, quote.message)}: {_in_quotes(quoted)}")
    wanted = vocabulary(reminder)
    room = MAX_TOKENS - estimate_tokens(quoted)
    chosen = _covering(notes, wanted - vocabulary(" ".join(parts)), in_view, room, bool(quoted))
    parts += _written(chosen)
    if not parts:
        return None
    body = " ".join((quoted, *(_key_or_text(note) for note in chosen)))
    words = " ".join((quoted, *(note.quote or note.text for note in chosen)))
    return Excerpt(turn.number, " ".join(parts), words, _topic(body, wanted), turn.has_error)


def _speaker(turn: Turn, index: int) -> str:
    message = turn.messages[index]
    if message.role != "tool":
        return message.speaker or ("agent" if message.role == "assistant" else message.role)
    call = next((call for call in turn.tool_calls if call.id == message.call_id), None)
    label = call_label(call, 70) if call else message.tool_name or "result"
    return f"{label} failed" if message.is_error else label


def _covering(
    notes: list[Note], wanted: set[str], in_view: Set[str], room: int, has_quote: bool
) -> list[Note]:
    """A greedy cover of the wanted words, the rare ones counting most."""
    holding = {note: found for note in notes if (found := vocabulary(note.text) & wanted)}
    holders = Counter(word for found in holding.values() for word in found)
    left, chosen = set(wanted), list[Note]()

    def gain(note: Note) -> float:
        rarity = sum(holders[word] ** -0.5 for word in holding[note] & left)
        record = 1 + len(holding.get(note.anchor, ())) if note.anchor else 1
        return rarity * record**0.5 * (AGENT_WEIGHT if note.source.by_agent else 1)

    def adds_enough(note: Note) -> bool:
        new = holding[note] & left
        if note.shape == "field" or not (chosen or has_quote):
            return bool(new)
        is_value = any(len(word) > 2 and not word.isalpha() for word in new)
        return len(new) > 2 or is_value or any(len(word) > 4 for word in new - in_view)

    while len(chosen) < MAX_NOTES:
        fitting = [note for note in holding if note.tokens <= room and adds_enough(note)]
        if not fitting:
            break
        best = max(fitting, key=lambda note: (gain(note), -note.tokens))
        for note in _with_anchors(best):
            if note not in chosen:
                chosen.append(note)
                left -= vocabulary(f"{note.source.label} {note.text}")
                room -= note.tokens
    labels = " ".join(note.source.label for note in chosen)
    once = (note for note in chosen if not (note.is_argument and note.quote in labels))
    return sorted(once, key=lambda note: note.order)


def _with_anchors(note: Note | None) -> Iterator[Note]:
    while note:
        yield note
        note = note.anchor


def _written(notes: list[Note]) -> Iterator[str]:
    for label, group in groupby(notes, lambda note: note.source.label):
        pieces = []
        for record, members in groupby(group, _record):
            texts = [n.text if n.shape == "field" else _in_quotes(n.text) for n in members]
            under = record.under if record and record.text == texts[0] else ""
            pieces.append(f"{under} {', '.join(texts)}".strip())
        yield f"{label}: {'; '.join(pieces)}".removeprefix(": ")


def _record(note: Note) -> Note | None:
    return note.record if note.anchor or note.opens_record else None


def _in_quotes(text: str) -> str:
    return text if '"' in text else f'"{text}"'


def _key_or_text(note: Note) -> str:
    """A field's value is the answer, so it stays out of the question, unless it names a record."""
    is_answer = note.shape == "field" and not note.opens_record
    return note.text.partition(":")[0] if is_answer else note.text


def _topic(body: str, wanted: set[str]) -> str:
    tokens = [token.strip(".-") for token in _TOKEN.findall(body)]
    telling = {frozenset(vocabulary(token)): token for token in tokens if 2 < len(token) < 60}
    telling = {terms: token for terms, token in telling.items() if terms and not token.isdigit()}
    shared = [token for terms, token in telling.items() if terms & wanted]
    return listed((shared or list(telling.values()) or [body[:60]])[:MAX_TOPICS])
