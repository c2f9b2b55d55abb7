"""One step of a recall: weigh a page's notes against those kept so far."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import log

from memory.engines.extractive.caveats import conflicts, coverage, doubts
from memory.engines.extractive.choosing import fit
from memory.engines.extractive.notes import Note, read_back, render
from memory.engines.extractive.refill import refill_scores
from memory.events import Passage
from memory.state.requests import RecallAnswer, RecallRequest
from memory.text.relevance import words

CONTEXT_SHARE = 0.7
"""What a word is worth when it is beside a note, in its record or its heading, and not in it."""
EARLIER_PAGE = 0.9
CUTOFF = 0.55
OWN_WORDS = 0.5
"""Under the cutoff, so that a result which matches as well stands alone."""
NOTHING = "These pages say nothing about this."
SPELLED_OUT = {"dob": "date birth born", "qty": "quantity", "addr": "address", "tel": "phone"}


@dataclass(frozen=True)
class NoteMatch:
    own: frozenset[str]
    nearby: frozenset[str]


@dataclass(frozen=True)
class PartialRecall(RecallAnswer):
    """An answer that remembers its notes, so that the next step need not read them back."""

    scores: dict[Note, float] = field(default_factory=dict)
    matches: dict[Note, NoteMatch] = field(default_factory=dict)
    holders: Counter[str] = field(default_factory=Counter)
    """For each word of the intent, how many of the notes read so far hold it."""
    read: int = 0


def recall_step(request: RecallRequest, notes: list[Note]) -> RecallAnswer:
    earlier = request.earlier
    if not isinstance(earlier, PartialRecall):
        carried = read_back(request.draft) if request.draft != NOTHING else ()
        earlier, notes = PartialRecall(""), [*carried, *notes]
    if request.known is None:
        return _answer_question(request, earlier, notes)
    scores = {note: score * EARLIER_PAGE for note, score in earlier.scores.items()}
    scores |= dict(refill_scores(request.intent, notes, request.known))
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    chosen = fit(ranked, request.max_tokens, request.known, terse=True)
    text = render(chosen, terse=True)
    if request.step < request.steps:
        return PartialRecall(text, scores={n: scores[n] for n in chosen if n in scores})
    caveats = (*conflicts(chosen, same_tool=True), *doubts(chosen))
    return PartialRecall(text, caveats, _passages(chosen), cites=_turns(chosen))


def _answer_question(
    request: RecallRequest, earlier: PartialRecall, notes: list[Note]
) -> PartialRecall:
    """For an intent that someone wrote: the notes that match it, and none that only fill room."""
    wanted = frozenset(words(request.intent))
    found = dict(_matches(wanted, notes))
    holders = earlier.holders + Counter(word for match in found.values() for word in match.own)
    read = earlier.read + len(notes)
    rarity = {word: log(2 + read / (1 + holders[word])) for word in wanted}
    matches = earlier.matches | found
    scores = {note: _score(note, match, rarity) for note, match in matches.items()}
    best = max(scores.values(), default=0.0)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    chosen = fit(_distinct(n for n in ranked if scores[n] >= best * CUTOFF), request.max_tokens)
    kept = {note: matches[note] for note in chosen if note in matches}
    answered = frozenset().union(*(match.own | match.nearby for match in kept.values()))
    caveats = (
        *coverage(request.intent, answered, chosen),
        *conflicts(chosen, same_tool=False),
        *doubts(chosen),
    )
    return PartialRecall(
        render(chosen) or NOTHING,
        caveats,
        _passages(chosen),
        matches=kept,
        holders=holders,
        read=read,
        cites=_turns(chosen),
    )


def _matches(wanted: frozenset[str], notes: list[Note]) -> Iterator[tuple[Note, NoteMatch]]:
    def held(text: str) -> frozenset[str]:
        found = words(text)
        spelled = " ".join(SPELLED_OUT[word] for word in found if word in SPELLED_OUT)
        return wanted.intersection(found + words(spelled))

    own = {note: held(f"{note.under} {note.text}") for note in notes}
    headings = {source: held(source.label) for source in {note.source for note in notes}}
    records: dict[Note, frozenset[str]] = {}
    for note in notes:
        records[note.record] = records.get(note.record, frozenset()) | own[note]
    before: frozenset[str] = frozenset()
    for note in notes:
        nearby = headings[note.source] | (records[note.record] if note.shape == "field" else before)
        link = note.anchor
        while link:
            nearby, link = nearby | own.get(link, frozenset()), link.anchor
        if own[note] or (nearby and note.weight):
            yield note, NoteMatch(own[note], nearby - own[note])
        before = own[note]


def _score(note: Note, match: NoteMatch, rarity: dict[str, float]) -> float:
    score = sum(rarity[word] for word in sorted(match.own))
    score += CONTEXT_SHARE * sum(rarity[word] for word in sorted(match.nearby))
    if note.text.endswith(("?", "？")) and note.source.by_agent:
        return score * 0.4
    if note.kind == "said":
        return score * (OWN_WORDS if note.weight else OWN_WORDS * 0.75)
    return score if note.weight else score * 0.6


def _distinct(notes: Iterable[Note]) -> Iterator[Note]:
    seen = set()
    for note in notes:
        key = (note.outermost.text, note.record.text, note.text)
        if key not in seen:
            seen.add(key)
            yield note


def _passages(notes: list[Note]) -> tuple[Passage, ...]:
    quotes = dict.fromkeys((note.source.turn, note.quote or note.text) for note in notes)
    return tuple(Passage(turn, quote) for turn, quote in quotes if len(quote) > 2)


def _turns(notes: list[Note]) -> tuple[int, ...]:
    return tuple({note.source.turn for note in notes})
