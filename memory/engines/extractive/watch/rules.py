"""Standing rules in the system prompt. One is quoted when the agent has offered what it restricts,
and only together with the facts on which it turns."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from memory.engines.extractive.watch.records import Entity, in_focus, is_changed, records
from memory.engines.extractive.watch.scene import Reminder, Scene, body
from memory.text.prose import quoted
from memory.text.relevance import vocabulary, words
from memory.text.statements import sentences

MAX_RULE = 400
VAGUE_ACTIONS = vocabulary("modified changed edited updated")
"""A record has many parts to change, and the words do not tell which of them a rule means."""

_RESTRICTED = re.compile(
    r"([\w -]{1,400}?) (?:(?:cannot|can't|must not|may not|can only) be (\w+)|can be (\w+) only)"
)
_AT_MOST_ONE = re.compile(r"\b(?:at most|only) one ((?:\w+ )?\w+)")
_DURATION = re.compile(r"\b\d+ (?:minute|hour|day|week|month)s?\b")
_WITHIN = re.compile(r"\bwithin (\d{1,4}) (minute|hour|day|week)s?\b")
_MOMENT = re.compile(r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d)?")
_REFUSAL = re.compile(
    r"(?i)\b(?:cannot|can['’]t|can only|unable|not (?:allow|eligible|permit|possible))"
)
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d")
_NOW = re.compile(r"(?i)\b(?:current|today|now)\b")
_PAST = ("ed", "ion")
"""`Rejected` and `rejection` may tell of the past, and ask for nothing."""


class Restriction(NamedTuple):
    """`Sale items cannot be returned` has the subject `sale items`, and the stem of `returned`."""

    subject: str
    action: str


def remember(scene: Scene) -> None:
    """A rule enters the bank when a person first asks for the kind of thing that it restricts."""
    heard = scene.latest.heard
    if not (heard and (rules := _rules_in(scene.opening.instructions))):
        return
    plain = (word for word in heard.split() if not word.rstrip(".,;:!?").endswith(_PAST))
    asked = vocabulary(" ".join(plain))
    for rule in rules:
        if any(each.action in asked for each in _restrictions(rule)) or _several(scene, rule):
            scene.save("Rule", rule, (0,))


def remind(scene: Scene) -> Iterator[Reminder]:
    latest, instructions = scene.latest, scene.opening.instructions
    for entry in scene.entries("Rule") if latest.number and latest.heard else ():
        rule = body(entry)
        if sentence := _several(scene, rule):
            said = f"The user said {quoted(sentence, 200)} [turn {latest.number}]"
            yield Reminder("requirement", f"{said} The rule is “{rule}” [turn 0]", (entry,))
        for restriction in _restrictions(rule):
            for record in _in_question(scene) if _is_taken_up(scene, restriction) else ():
                facts = _facts(record, restriction, rule, instructions)
                if facts and (offer := _offer(latest.said, record, restriction)):
                    said = f"The agent said {quoted(offer, 200)} [turn {latest.number}]"
                    exceptions = _exceptions(record, restriction, rule, instructions)
                    text = f"{said} {facts} The rule is “{rule}” [turn 0]{exceptions}"
                    yield Reminder("requirement", text, (entry, record.entry))


@lru_cache(maxsize=32)
def _sentences_of(instructions: str) -> list[str]:
    return sentences(instructions)


@lru_cache(maxsize=32)
def _rules_in(instructions: str) -> list[str]:
    """One that is too long to quote whole is left out: its end may hold the exception."""
    pairs = pairwise(["", *_sentences_of(instructions)])
    rules = (f"{a} {b}" if b.startswith("Otherwise") else b for a, b in pairs)
    return [r for r in rules if len(r) <= MAX_RULE and (_restrictions(r) or _limits(r))]


@lru_cache(maxsize=1_024)
def _restrictions(rule: str) -> list[Restriction]:
    matches = _RESTRICTED.finditer(rule.lower()) if " be " in rule else ()
    found = (Restriction(m[1], "".join(words(m[2] or m[3]))) for m in matches)
    return [each for each in found if each.action and each.action not in VAGUE_ACTIONS]


@lru_cache(maxsize=1_024)
def _limits(rule: str) -> list[str]:
    """The things of which the rule allows only one."""
    return _AT_MOST_ONE.findall(rule.lower())


def _several(scene: Scene, rule: str) -> str:
    """The sentence in which a person would use several of a thing that is limited to one."""
    for thing in _limits(rule):
        if (plural := f"{thing.rpartition(' ')[2]}s") in scene.latest.heard:
            several = rf"{re.escape(thing)}s|(?:my|the|both|two|three|all) {re.escape(plural)}"
            for sentence in scene.latest.heard_sentences:
                is_used = re.search(rf"\bus(?:e|ing) .{{0,80}}\b(?:{several})\b", sentence)
                if is_used and "one of" not in sentence:
                    return sentence
    return ""


def _is_taken_up(scene: Scene, restriction: Restriction) -> bool:
    """Whether the agent speaks of the action, and has not lately refused it."""
    spoken = [turn for turn in scene.recent if restriction.action in turn.said_words]
    return scene.latest in spoken and not any(_REFUSAL.search(turn.said) for turn in spoken)


def _in_question(scene: Scene) -> list[Entity]:
    """Once the agent has changed a record, a reminder would be late and its facts in doubt."""
    latest = scene.latest
    named = ([r for r in records(scene) if r.id in text] for text in (latest.heard, latest.said))
    found: list[Entity] = next(filter(None, named), [])
    kinds = {record.key for record in found}
    found += (record for record in in_focus(scene) if record.key not in kinds)
    return [record for record in found if not is_changed(scene, record)]


def _offer(said: str, record: Entity, restriction: Restriction) -> str:
    """The sentence that has the action with this kind of record as its object, or with none."""
    objects = vocabulary(f"{restriction.subject} {record.kind} {record.id}")
    for sentence in sentences(said):
        if restriction.action in (stems := words(sentence)):
            following = stems[stems.index(restriction.action) + 1 :][:3]
            if not following or objects.intersection(following):
                return sentence
    return ""


def _named_fields(record: Entity, restriction: Restriction) -> list[str]:
    """The fields that put a record under a restriction."""
    # `Final sale items` are not all sale items: the value must be the whole qualifier.
    parts = re.split(r"\b(?:or|and|an?|the)\b", restriction.subject)
    return [
        key
        for key, value in record.fields.items()
        if any(f"{part.strip()} ".startswith(f"{value.replace('_', ' ')} ") for part in parts)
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


def _exceptions(record: Entity, restriction: Restriction, rule: str, instructions: str) -> str:
    """What else the instructions say of this action on such a record. It may well be allowed."""
    values = [record.fields[key].replace("_", " ") for key in _named_fields(record, restriction)]
    others = [
        sentence
        for sentence in _sentences_of(instructions)
        if sentence not in rule and any(value in sentence.lower() for value in values)
        if restriction.action in vocabulary(sentence)
    ]
    return "".join(f" Also {quoted(sentence, 300)} [turn 0]" for sentence in others[:2])
