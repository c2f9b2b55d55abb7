"""Prose in pieces. A piece starts where its paragraph does, so that its words keep their sense."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

from memory.engines.extractive.lines import bounded
from memory.engines.extractive.note_taking import COURTESY, NO_FINDING
from memory.engines.extractive.quoting.pieces import Quoted, QuotePiece, cut
from memory.text.output import legible
from memory.text.prose import excerpt, names
from memory.text.relevance import topic_words, vocabulary
from memory.text.statements import is_conditional, split_sentences, stated
from memory.text.tokens import fair_shares
from memory.text.values import holds, identifiers

PASSAGE_CHARS = 340
REQUEST_CHARS = 600
SHORT_SENTENCE = 50
MAX_TERMS = 40
PASSAGES = 8
ITEM_CHARS = 40
FORM_CHARS = 4_000
LAST_PARAGRAPHS = 20
SHORTEST_REMARK = 35
TITLE_REACH = 15
PART_CHARS = 160
FAINT = 0.3
FOLLOWING = 4
RETOLD = 0.7
STATEMENTS = {"diagnosis": 8.0, "ruled_out": 7.0, "doubt": 5.5, "lead": 5.0}

_POINTS_BACK = re.compile(r"(?:\w{2,8}, |So |And |But )?(?i:it|its|they|this|that|these|those)\b")
_HESITANT = re.compile(r"(?:Wait|But|Maybe|Or|Hm+)\b")
_ASSENT = re.compile(
    r"(?i)\b(?:yes|please (?:go ahead|proceed)|go ahead and|i confirm|sounds good)\b"
)
_ITEM = re.compile(r"\d|^[-*] ")
_NUMBERED = re.compile(r"(?:#{1,4} )?(?:[A-Za-z]{1,12} )?\d{1,2}[.):]")
_INITIAL = re.compile(r" [A-Z]\.$")
_TITLE = re.compile(r"#{1,4} .{3,60}|.{3,80}:|(?:\d\. )?[A-Z ]{8,60}")
_FORM_FIELD = re.compile(r'"[\w:@.-]{1,60}": ?"?')
_ADDRESS = re.compile(r"\(?https?://\S{1,100}")
_LONG_ADDRESS = re.compile(r"(://[^\s)]{50})[^\s)]{10,2000}")
_MARKUP = re.compile(
    r'^[#/]|:$|=["\']|\\"|\{"|<\w{1,10}[ >]| \| .{0,80} \| .{0,80} \| \D|^http|^[^\[]{0,300}\]\('
)
_NUMBER = re.compile(r"(?<=.)\d[\d.,]{0,20}")
_MARKS = ("THOUGHT:", "<think>", "</think>", "**")
_WRAPPED = re.compile(r"\n(?=[a-z`])(?<=[a-z,]\n)")


def quote_request(quote: Quoted, text: str, worth: float, passed_on: str) -> None:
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


def quote_remarks(quote: Quoted, text: str, task: str, has_room: bool) -> None:
    """Of an agent's words beside a call: what it made of the last result, with which it opens,
    and what it said of a cause. Where there is room, also where its reasoning ended."""
    paragraphs = _paragraphs(text)
    quote.places = len(paragraphs)
    wanted = {sentence: STATEMENTS[kind] for kind, sentence in stated(text)[-PASSAGES // 2 :]}
    ending = len(paragraphs) - LAST_PARAGRAPHS * has_room
    for place, paragraph in reversed(list(enumerate(paragraphs))):
        if len(paragraph) < SHORTEST_REMARK or (paragraph[-1] == ":" and ". " not in paragraph):
            continue
        held = [each for each in wanted if each[:60] in paragraph] if wanted else []
        if not held and (1 < place < ending or _POINTS_BACK.match(paragraph)):
            continue
        passage = _passage(paragraph, max(held, key=wanted.__getitem__, default=""))
        if passage.count(" ") <= 5 or _POINTS_BACK.match(passage):
            continue
        is_exact = "`" in passage or bool(identifiers(passage))
        if worths := [wanted[each] for each in held if each[:60] in passage]:
            quote.add(max(worths) - (not is_exact) * 2, passage, place)
        elif not _retells(passage, task) and (place < 2 or passage[0].isupper()):
            is_settled = not is_conditional(passage) and not _HESITANT.match(passage)
            quote.add(2.0 + 2.8 * is_exact - min(place, 1) - 1.5 * (not is_settled), passage, place)


def is_assent(text: str) -> bool:
    return bool(_ASSENT.search(text[:REQUEST_CHARS]))


def proposal_in(text: str, reply: str, length: int) -> str:
    """What a person said yes to: the items that they named, or else from its first figure on.

    No item or sentence loses its middle, or one item's name would stand over another's figures.
    """
    units = list(_units(_paragraphs(text)))
    asking = [n for n, each in enumerate(units) if "?" in each]
    stop = asking[-1] + 1 if asking else len(units)
    exact = [n for n, each in enumerate(units[:stop]) if _ITEM.search(each)]
    values = identifiers(reply)
    named = [n for n in exact if any(holds(units[n], value) for value in values)]
    wanted = named or range(exact[0] if exact else max(stop - 1, 0), stop)
    # A yes is to all of them, so each item keeps at least its start.
    items = [n for n in wanted if _NUMBERED.match(units[n])]
    shares = fair_shares([len(units[n]) for n in items], length)
    kept = {n: excerpt(units[n], max(it, ITEM_CHARS)) for n, it in zip(items, shares, strict=True)}
    for n in (n for n in wanted if n not in items):
        if kept and len(units[n]) + sum(map(len, kept.values())) > length:
            break
        kept[n] = excerpt(units[n], length)
    shown = (kept.get(n, "…") for n in range(len(units)) if n in kept or n - 1 in kept or not n)
    return " ".join(shown)


def _units(paragraphs: list[str]) -> Iterator[str]:
    """Sentences, and numbered items with the points under them."""
    item = ""
    for paragraph in paragraphs:
        if item and paragraph.startswith(("- ", "* ")):
            item += f" {paragraph}"
            continue
        yield from [item] * bool(item)
        item = paragraph if _NUMBERED.match(paragraph) else ""
        yield from () if item else split_sentences(paragraph)
    yield from [item] * bool(item)


def _retells(passage: str, task: str) -> bool:
    terms = vocabulary(passage)
    return len(terms & _vocabulary(task)) > RETOLD * len(terms)


_vocabulary = lru_cache(maxsize=8)(vocabulary)


def _paragraphs(text: str) -> list[str]:
    """A block of code takes a place, but has no text."""
    found: list[str] = []
    for mark in _MARKS:
        text = text.replace(mark, "")
    parts = text.split("```")
    # A slice of a message may start within a block.
    is_within = text.lstrip().startswith("…") and len(parts) > 1 and parts[1].startswith("\n")
    for n, part in enumerate(parts, is_within):
        found += (
            [""] if n % 2 else filter(None, map(str.strip, _WRAPPED.sub(" ", part).split("\n")))
        )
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


def quote_report(quote: Quoted, text: str, worth: float, task: str, query: str = "") -> None:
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
    _add_titles(quote, passages)
    # What follows a passage often completes it, as its rows do a table's title.
    taken = {piece.first for piece in quote.pieces}
    for piece in [each for each in quote.pieces[:3] if "://" not in each.text]:
        for place in range(piece.stop, min(piece.stop + FOLLOWING, len(passages))):
            if place in taken or _MARKUP.search(passage := legible(passages[place])) or not passage:
                break
            taken.add(place)
            before, piece = piece, quote.add(min(piece.worth, 4.0) - 0.3, passage, place)
            piece.needs = before


def _add_titles(quote: Quoted, passages: list[str]) -> None:
    """An item of a list comes under the list's title, which may say that it is only a guess."""
    titles: dict[int, QuotePiece] = {}
    taken = {piece.first for piece in quote.pieces}
    for piece in [each for each in quote.pieces if each.text.startswith(("- ", "* "))]:
        above = range(piece.first - 1, max(piece.first - TITLE_REACH, -1), -1)
        place = next((n for n in above if _TITLE.fullmatch(passages[n])), None)
        if place is not None and place not in taken:
            if place not in titles:
                titles[place] = quote.add(piece.worth + 0.01, passages[place], place)
            piece.needs = titles[place]


def quote_form(quote: Quoted, text: str, task: str) -> None:
    """Of a form that an agent fills in: its first answer, and the one with most new names."""
    lines = _paragraphs(text[:FORM_CHARS])
    quote.places = len(lines)
    keyed = ((n, line, _FORM_FIELD.match(line)) for n, line in enumerate(lines))
    answers = {n: line[key.end() :].rstrip('",') for n, line, key in keyed if key}
    answers = {n: cut(each, PASSAGE_CHARS) for n, each in answers.items() if each.count(" ") > 4}
    news = {n: sum(v not in task for v in {*names(a), *identifiers(a)}) for n, a in answers.items()}
    findings = [n for n in answers if news[n] and not NO_FINDING.search(answers[n])]
    for place in dict.fromkeys((*sorted(findings, key=lambda n: -news[n])[:1], *list(answers)[:1])):
        quote.add(7.0 if place in findings else 5.5, answers[place], place)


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
        goes_on = _POINTS_BACK.match(sentence) or _INITIAL.search(part[-3:])
        if part and (not goes_on or len(part) > PASSAGE_CHARS):
            yield part
            part = ""
        part = f"{part} {sentence}".lstrip()
    yield part


@lru_cache(maxsize=16)
def _terms(text: str) -> list[str]:
    return [term for term in topic_words(text) if len(term) > 2 or not term.isascii()][:MAX_TERMS]


def _relevance(passage: str, rarity: Mapping[str, float], task: str) -> float:
    passage = _ADDRESS.sub("", passage) if "://" in passage else passage
    lowered = passage.lower()
    weights = [weight for term, weight in rarity.items() if term in lowered]
    weights = weights if len(weights) > 1 else [weight / 2 for weight in weights]
    if not weights or passage[:80] in task or _POINTS_BACK.match(passage):
        return 0.0
    if _MARKUP.search(passage) or NO_FINDING.search(passage):
        return 0.0
    numbers = {each for each in _NUMBER.findall(passage) if each.rstrip(".,") not in task}
    new = 2 * len(numbers) + sum(name not in task for name in set(names(passage)))
    if not numbers and _retells(passage, task):
        return 0.0
    if not new and passage.isascii():
        return sum(weights) / 8
    is_sentence = passage[-1] in ".!。" and passage.count(" ") > 4
    return sum(weights) * (1 + min(new, 3)) / 4 * (1.3 if is_sentence else 0.7)


def quote_action(quote: Quoted, text: str) -> None:
    """What a report says was done, but only beside something of what came of it."""
    quote_opening(quote, text, 0.0)
    if opening := next((piece for piece in quote.pieces if not piece.worth), None):
        if (found := quote.best) and found is not opening:
            opening.needs, opening.worth = found, found.worth - 0.01
        elif quote.places > opening.stop:
            quote.pieces.clear()
        else:
            opening.worth = 7.0


def quote_opening(quote: Quoted, text: str, worth: float) -> None:
    """A report opens with what was done."""
    parts = (part for paragraph in _paragraphs(text[:2_000]) for part in _parts(paragraph))
    for place, part in enumerate(islice(parts, 4)):
        if (
            (passage := cut(part, PASSAGE_CHARS)).count(" ") > 1
            and passage[-1] in ".!。"
            and passage[0] != "/"
        ):
            quote.pieces = [piece for piece in quote.pieces if piece.first != place]
            quote.places = max(quote.places, place + 1 + (len(text) > len(passage) + 20))
            quote.add(worth, passage, place)
            return
