"""Prose in pieces. A piece starts where its paragraph does, so that its words keep their sense."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

from memory.engines.extractive.lines import bounded
from memory.engines.extractive.note_taking import COURTESY, NO_FINDING
from memory.engines.extractive.quoting.pieces import Quotation, cut
from memory.text.output import legible
from memory.text.prose import names
from memory.text.relevance import topic_words, vocabulary
from memory.text.statements import split_sentences, stated
from memory.text.values import identifiers

PASSAGE_CHARS = 340
REQUEST_CHARS = 600
SHORT_SENTENCE = 50
MAX_TERMS = 40
PASSAGES = 8
PART_CHARS = 160
FAINT = 0.3
FOLLOWING = 4
RETOLD = 0.7
STATEMENTS = {"diagnosis": 8.0, "ruled_out": 7.0, "doubt": 5.5, "lead": 5.0}

_POINTS_BACK = re.compile(r"(?:\w{2,8}, |So |And |But )?(?i:it|its|they|this|that|these|those)\b")
_FORM_FIELD = re.compile(r'"[\w:@.-]{1,60}": ?"?')
_LONG_ADDRESS = re.compile(r"(://[^\s)]{50})[^\s)]{10,2000}")
_MARKUP = re.compile(
    r'^[#/]|:$|=["\']|\\"|\{"|<\w{1,10}[ >]| \| .{0,80} \| .{0,80} \| \D|^http|^[^\[]{0,300}\]\('
)
_NUMBER = re.compile(r"(?<=.)\d[\d.,]{0,20}")
_LABEL = re.compile(r"THOUGHT: ?|</?think>|###STOP###")
_WRAPPED = re.compile(r"\n(?=[a-z`])(?<=[a-z,]\n)")


def quote_request(quote: Quotation, text: str, worth: float, passed_on: str) -> None:
    """A person's words go together, less any short sentence that only thanks, or hands over a
    value that a call in `passed_on` has taken."""
    found = split_sentences(cut(" ".join(text[: REQUEST_CHARS * 20].split()), REQUEST_CHARS))
    kept = [each if _says_something(each, passed_on) else "…" for each in found]
    shown = [each for n, each in enumerate(kept) if each != "…" or kept[n - 1 : n] != ["…"]]
    if shown != ["…"] and shown:
        quote.add(worth, " ".join(shown))


def _says_something(sentence: str, passed_on: str) -> bool:
    if len(sentence) > SHORT_SENTENCE or ", but" in sentence:
        return True
    values = identifiers(sentence.replace("ID", ""))
    if values and len(topic_words(sentence.replace(values[0], ""))) <= 2:
        return not all(map(passed_on.__contains__, values))
    return not COURTESY.search(sentence)


def quote_remarks(quote: Quotation, text: str, task: str) -> None:
    """Of an agent's words beside a call: what it made of the last result, with which it opens,
    and its last word on a cause."""
    paragraphs = _paragraphs(text)
    quote.places = len(paragraphs)
    wanted = {sentence: STATEMENTS[kind] for kind, sentence in dict(stated(text)).items()}
    for place, paragraph in enumerate(paragraphs):
        held = [each for each in wanted if each[:60] in paragraph]
        if not held and place > 1:
            continue
        passage = _passage(paragraph, max(held, key=wanted.__getitem__, default=""))
        if not passage or _POINTS_BACK.match(passage) or _retells(passage, task):
            continue
        is_exact = "`" in passage or bool(identifiers(passage))
        worths = [wanted[each] for each in held if each[:60] in passage]
        if worths and passage.count(" ") > 5:
            quote.add(max(worths) - (not is_exact) * 2, passage, place)
        elif passage.count(" ") > 5:
            quote.add(2.0 + 2.8 * is_exact - place, passage, place)


def _retells(passage: str, task: str) -> bool:
    terms = vocabulary(passage)
    return len(terms & _vocabulary(task)) > RETOLD * len(terms)


_vocabulary = lru_cache(maxsize=8)(vocabulary)


def _paragraphs(text: str) -> list[str]:
    """A block of code takes a place, but has no text."""
    found = []
    for n, part in enumerate(_LABEL.sub("", text).replace("**", "").split("```")):
        lines = map(str.strip, _WRAPPED.sub(" ", part).split("\n"))
        found += [""] if n % 2 else filter(None, lines)
    return found


def _passage(paragraph: str, statement: str) -> str:
    """From the start of a paragraph up to its first plan or question, or through `statement`."""
    kept: list[str] = []
    found = split_sentences(paragraph[: PASSAGE_CHARS * 4])
    for sentence in found:
        is_ahead = bool(statement) and not any(statement[:60] in each for each in kept)
        is_open = sentence[-1] not in ".!。" or (not is_ahead and NO_FINDING.search(sentence))
        if is_open or sum(map(len, kept)) + len(sentence) > PASSAGE_CHARS:
            break
        kept.append(sentence)
    return " ".join(kept + ["…"] * (0 < len(kept) < len(found)))


def quote_report(quote: Quotation, text: str, worth: float, task: str, query: str = "") -> None:
    """Of a web page or a teammate's report: the passages that speak to the task and add to it."""
    passages = [part for paragraph in _paragraphs(text) for part in _parts(paragraph)]
    quote.places = len(passages)
    lowered = text.lower()
    terms = dict.fromkeys((*_terms(query), *_terms(task)))
    rarity = {term: times**-0.4 for term in terms if (times := lowered.count(term))}
    scores = {n: _relevance(each, rarity, task) for n, each in enumerate(passages) if each}
    for rank, place in enumerate(sorted(scores, key=lambda n: -scores[n])[:PASSAGES]):
        if (scores[place] > FAINT or (scores[place] and not rank)) and (
            passage := legible(passages[place])
        ):
            share = scores[place] / (scores[place] + 1.5)
            quote.add(worth - 4 + 5 * share - rank / 4, passage, place)
    # What follows a passage often completes it, as its rows do a table's title.
    taken = {piece.first for piece in quote.pieces}
    for piece in [each for each in quote.pieces[:3] if "://" not in each.text]:
        for place in range(piece.stop, min(piece.stop + FOLLOWING, len(passages))):
            if place in taken or _MARKUP.search(passage := legible(passages[place])) or not passage:
                break
            taken.add(place)
            before, piece = piece, quote.add(min(piece.worth, 4.0) - 0.3, passage, place)
            piece.needs = before


def _parts(paragraph: str) -> Iterator[str]:
    """A long paragraph in sentences, each with those that point back to it."""
    if paragraph.startswith('"') and (key := _FORM_FIELD.match(paragraph)):
        paragraph = paragraph[key.end() :].rstrip('",')
    paragraph = _LONG_ADDRESS.sub(r"\1…", paragraph) if "://" in paragraph else paragraph
    if len(paragraph) <= PART_CHARS:
        yield paragraph
        return
    part = ""
    for sentence in bounded(split_sentences(paragraph)):
        if part and (not _POINTS_BACK.match(sentence) or len(part) > PASSAGE_CHARS):
            yield part
            part = ""
        part = f"{part} {sentence}".lstrip()
    yield part


@lru_cache(maxsize=16)
def _terms(text: str) -> list[str]:
    return [term for term in topic_words(text) if len(term) > 2 or not term.isascii()][:MAX_TERMS]


def _relevance(passage: str, rarity: Mapping[str, float], task: str) -> float:
    lowered = passage.lower()
    weights = [weight for term, weight in rarity.items() if term in lowered]
    if not weights or passage[:80] in task or _POINTS_BACK.match(passage):
        return 0.0
    if _MARKUP.search(passage) or NO_FINDING.search(passage.replace("://", "")):
        return 0.0
    numbers = {each for each in _NUMBER.findall(passage) if each.rstrip(".,") not in task}
    new = 2 * len(numbers) + sum(name not in task for name in set(names(passage)))
    if not numbers and _retells(passage, task):
        return 0.0
    if not new and passage.isascii():
        return sum(weights) / 8
    is_sentence = passage[-1] in ".!。" and passage.count(" ") > 4
    return sum(weights) * (1 + min(new, 3)) / 4 * (1.3 if is_sentence else 0.7)


def quote_opening(quote: Quotation, text: str, worth: float) -> None:
    """A report opens with what was done, and a form with how things stand."""
    parts = (part for paragraph in _paragraphs(text[:2_000]) for part in _parts(paragraph))
    for place, part in enumerate(islice(parts, 4)):
        if (passage := cut(part, PASSAGE_CHARS)).count(" ") > 1 and passage[-1] in ".!。":
            quote.pieces = [piece for piece in quote.pieces if piece.first != place]
            quote.places = max(quote.places, place + 1 + (len(text) > len(passage) + 20))
            quote.add(worth, passage, place)
            return
