"""Standing rules in the system prompt. One is quoted when a person asks for what it restricts, and
only together with the facts on which it turns."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from memory.engines.extractive.watch.records import Entity, in_focus, just_read
from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene, body
from memory.text.prose import excerpt, quoted
from memory.text.relevance import vocabulary, words
from memory.text.statements import sentences

RECENT_REQUESTS = 3
SAME_ACTION = {
    word: words(group)[0]
    for group in ("modify change edit", "remove drop delete", "add buy")
    for word in words(group)
}

_PASSIVE = re.compile(
    r"(?i)([\w -]{1,400}?) "
    r"(?:(?:cannot|can't|must not|may not|can only) be (\w+)|can be (\w+) only)"
)
_ACTIVE = re.compile(r"(?i)\b(?:cannot|can't|must not|may not|but not) (?!be )(\w+) (\w+ ?\w*)")
_AT_MOST_ONE = re.compile(r"(?i)\b(?:at most|only) one ((?:\w+ )?\w+)")
_DURATION = re.compile(r"\b\d+ (?:minute|hour|day|week|month)s?\b")
_WITHIN = re.compile(r"\bwithin (\d{1,4}) (minute|hour|day|week)s?\b")
_MOMENT = re.compile(r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d)?")
_REFUSAL = re.compile(r"(?i)\b(?:cannot|can['’]t|unable|not (?:allow|eligible|permit|possible))")
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d")
_NOW = re.compile(r"(?i)\b(?:current|today|now)\b")
_NOT_ASKED_FOR = re.compile(
    r"\b(?:did \w+|\w{2,}ed|change (?:of|in)|(?:the|th[eo]se|this|that|any) changes?)\b"
)
"""What is past, and `change` as a noun."""
_ANOTHER = re.compile(r"(?i)\b(?:other|another|also have)\b")
_DECLINING = re.compile(r"(?i)(?:\bnot|n['’]t|\bno) (?:need|want)\b")
_REQUEST = re.compile(
    r"(?i)\b(?:like|want|need|please|can|could|would|hoping|looking|let's|trying|possible|help)\b"
)


class Restriction(NamedTuple):
    action: str
    """The stem of what may not be done. Empty for a limit on number."""
    subject: str
    is_passive: bool = False
    """The subject is a kind of record (`sale items cannot be returned`), and not the object."""


def remember(scene: Scene) -> None:
    """A rule enters the bank when a person first asks for the kind of thing that it restricts."""
    if not (scene.latest.heard and scene.opening.instructions):
        return
    for rule in _rules_in(scene.opening.instructions):
        for sentence in scene.latest.heard_sentences:
            asked = _request_words(sentence)
            if any(
                each.action in asked or _wants_several(sentence, each)
                for each in _restrictions(rule)
            ):
                scene.save("Rule", rule, (0,))


def remind(scene: Scene) -> Iterator[Reminder]:
    latest = scene.latest
    if not (latest.number and scene.entries("Rule") and (latest.heard or just_read(scene))):
        return
    focus = in_focus(scene)
    for entry in scene.entries("Rule"):
        rule = f"The rule is {quoted(body(entry), 400)} [turn 0]"
        for restriction in _restrictions(body(entry)):
            for sentence in latest.heard_sentences:
                if _wants_several(sentence, restriction):
                    text = f"The user said {quoted(sentence, 160)} {rule}"
                    yield Reminder("requirement", text, (entry,))
            for record in focus if restriction.action else ():
                facts = _facts(record, restriction, body(entry), scene.opening.instructions)
                if (
                    facts
                    and _wants(scene, record, restriction)
                    and not _has_refused(scene, record, restriction)
                ):
                    exceptions = _exceptions(record, restriction, body(entry), scene)
                    yield Reminder(
                        "requirement", f"{facts} {rule}{exceptions}", (entry, record.entry)
                    )


@lru_cache(maxsize=32)
def _sentences_of(instructions: str) -> list[str]:
    return sentences(instructions)


@lru_cache(maxsize=32)
def _rules_in(instructions: str) -> list[str]:
    pairs = pairwise(["", *_sentences_of(instructions)])
    rules = (f"{a} {b}" if b.startswith("Otherwise") else b for a, b in pairs if _restrictions(b))
    return [excerpt(rule, 400) for rule in rules]


@lru_cache(maxsize=1_024)
def _restrictions(rule: str) -> tuple[Restriction, ...]:
    rule = rule[:400].lower()
    return (
        *(Restriction(_action(m[2] or m[3]), m[1], True) for m in _PASSIVE.finditer(rule)),
        *(Restriction(_action(verb), what) for verb, what in _ACTIVE.findall(rule)),
        *(Restriction("", noun) for noun in _AT_MOST_ONE.findall(rule)),
    )


def _action(verb: str) -> str:
    stem = "".join(words(verb)) or verb
    return SAME_ACTION.get(stem, stem)


def _stems(text: str) -> list[str]:
    return [SAME_ACTION.get(word, word) for word in words(text)]


@lru_cache(maxsize=256)
def _request_words(sentence: str) -> list[str]:
    asks = _REQUEST.search(sentence) and not _DECLINING.search(sentence)
    return _stems(_NOT_ASKED_FOR.sub("", sentence)) if asks else []


def _wants_several(sentence: str, limit: Restriction) -> bool:
    """Whether a sentence would use several of a thing of which only one is allowed."""
    plural = f"{limit.subject.rpartition(' ')[2]}s"
    if limit.action or plural not in sentence or "one of" in sentence:
        return False
    several = rf"(?:{re.escape(limit.subject)}s|(?:my|the|both|two|three|all) {re.escape(plural)})"
    wanted = re.search(rf"\b(?:use|using) .{{0,80}}\b{several}\b", sentence)
    return bool(wanted and _request_words(sentence))


def _named_fields(record: Entity, restriction: Restriction) -> list[str]:
    """The fields that put a record under a restriction."""
    subject = restriction.subject
    if not restriction.is_passive:
        return [key for key in record.fields if vocabulary(key) & vocabulary(subject)]
    # `Final sale items` are not all sale items: the value must be the whole qualifier.
    qualifiers = [f"{part.strip()} " for part in re.split(r"\b(?:or|and|an?|the)\b", subject)]
    return [
        key
        for key, value in record.fields.items()
        if any(each.startswith(f"{value.replace('_', ' ')} ") for each in qualifiers)
    ]


def _facts(record: Entity, restriction: Restriction, rule: str, instructions: str) -> str:
    """All that the rule turns on. Empty if a part is unknown, or the record meets a condition."""
    keys = _named_fields(record, restriction)
    if not keys:
        return ""
    topic = vocabulary(rule)
    conditions = [key for key in record.fields if key not in keys and vocabulary(key) <= topic]
    if any(record.fields[key] in ("yes", "true") for key in conditions):
        return ""
    keys += (key for key in conditions if record.fields[key] in ("no", "false"))
    if not _DURATION.search(rule):
        return f"{record.showing(keys)}."
    dates = [key for key, value in record.fields.items() if _DATE.match(value)]
    clocks = (s for s in _sentences_of(instructions) if _DATE.search(s) and _NOW.search(s))
    if not dates or not (clock := next(clocks, "")):
        return ""
    if len(dates) == 1 and _is_in_time(rule, record.fields[dates[0]], clock):
        return ""
    return f"{record.showing(keys + dates)}. {quoted(clock)} [turn 0]"


def _is_in_time(rule: str, date: str, clock: str) -> bool:
    """Whether the rule allows the action `within` a time that has not run out."""
    if not (limit := _WITHIN.search(rule)) or _REFUSAL.search(rule, 0, limit.start()):
        return False
    try:
        then, now = (datetime.fromisoformat(_MOMENT.findall(text)[0]) for text in (date, clock))
    except (ValueError, IndexError):
        return False
    return timedelta(0) <= now - then <= timedelta(**{f"{limit[2]}s": int(limit[1])})


def _has_refused(scene: Scene, record: Entity, restriction: Restriction) -> bool:
    """Whether the agent has just told the person of this very restriction."""
    values = [record.fields[key].replace("_", " ") for key in _named_fields(record, restriction)]
    return any(
        _REFUSAL.search(sentence)
        and restriction.action in _stems(sentence)
        and any(value in sentence.lower() for value in values)
        for sentence in sentences(scene.latest.said)
    )


def _exceptions(record: Entity, restriction: Restriction, rule: str, scene: Scene) -> str:
    """What else the instructions say of this action on such a record. It may well be allowed."""
    if not restriction.is_passive:
        return ""
    values = [record.fields[key].replace("_", " ") for key in _named_fields(record, restriction)]
    others = [
        sentence
        for sentence in _sentences_of(scene.opening.instructions)
        if sentence not in rule and any(value in sentence.lower() for value in values)
        if restriction.action in _stems(sentence)
    ]
    return "".join(f" Also {quoted(sentence, 300)} [turn 0]" for sentence in others[:2])


def _wants(scene: Scene, record: Entity, restriction: Restriction) -> bool:
    """Whether the action is what the person last asked for, and this record the one in hand."""
    latest, instructions = scene.latest, scene.opening.instructions
    heard = [turn for turn in (scene.opening, *scene.recent) if turn.heard]
    if not latest.heard:
        # An agent that is leafing through records meets many that nobody asked about.
        is_named = any(record.id in turn.heard for turn in heard)
        if not is_named or scene.age(record.entry) or any(s.changes for s in latest.steps):
            return False
    elif _ANOTHER.search(latest.heard):
        return False
    action, subject = restriction.action, vocabulary(restriction.subject)
    # To change an order's address is not to change its items, if the instructions tell them apart.
    others = _objects(instructions, action) - subject - vocabulary(record.kind)
    actions = {each.action for rule in _rules_in(instructions) for each in _restrictions(rule)}
    is_in_hand = not latest.heard or record.id in f"{latest.said} {latest.heard}"

    def objects(turn: ParsedTurn) -> Iterator[str]:
        for asked in map(_request_words, turn.heard_sentences):
            if action in asked:
                following = asked[asked.index(action) + 1 :][:3]
                yield next((word for word in following if word in subject or word in others), "")

    for turn in reversed(heard[-RECENT_REQUESTS:]) if is_in_hand else [latest]:
        wanted = list(objects(turn))
        if not subject.isdisjoint(wanted):
            return True
        if restriction.is_passive and "" in wanted:
            # A request that names nothing known is about what the person last named.
            named = [what for each in heard for what in objects(each) if what]
            return not named or named[-1] in subject
        if any(word in actions for each in turn.heard_sentences for word in _request_words(each)):
            return False  # The person has since asked for something else.
    return False


@lru_cache(maxsize=64)
def _objects(instructions: str, action: str) -> set[str]:
    """The words that follow an action in the instructions."""
    pairs = (
        pair for sentence in _sentences_of(instructions) for pair in pairwise(_stems(sentence))
    )
    return {second for first, second in pairs if first == action}
