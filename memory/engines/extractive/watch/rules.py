"""Standing rules in the system prompt, brought up when a person asks for what one restricts."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from memory.engines.extractive.watch.records import Entity, in_focus
from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene, body
from memory.text.prose import excerpt, quoted
from memory.text.relevance import vocabulary, words
from memory.text.statements import sentences

MAX_INSTRUCTIONS = 40_000
WHOLE_RECORD = "booking trip date purchase"
"""What people call a record, besides its own name."""
SAME_ACTION = {
    word: words(group)[0]
    for group in ("modify change reschedule switch edit", "remove drop delete", "add buy purchase")
    for word in words(group)
}
ACTIONS = {*SAME_ACTION.values(), *words("cancel exchange")}

_PASSIVE = re.compile(
    r"(?i)([\w -]{1,400}?) (?:cannot|can't|can only|can|must not|may not) be (\w+)( only\b)?"
)
_ACTIVE = re.compile(r"(?i)\b(?:cannot|can't|must not|may not|but not) (?!be )(\w+) ([\w -]+)")
_AT_MOST_ONE = re.compile(r"(?i)\b(?:at most|only) one ((?:\w+ )?\w+)")
_CONDITION = re.compile(r" if (?:its|the) (\w+) is ['\"](\w+)")
_USING = re.compile(r"\b(?:use|using) ")
_ONE_OF = re.compile(r"\bone of\b")
_NOT_ASKED_FOR = re.compile(r"\b(?:did \w+|\w{2,}ed|change (?:of|in)|the change(?! to))\b")
"""What is past, and `change` as a noun."""
_ANOTHER = re.compile(r"(?i)\b(?:other|another|also have)\b")
_OBJECT_END = re.compile(r" (?:after|before|and|or|if|unless|when|to|for|in|with)\b.*")
_DECLINING = re.compile(r"(?i)(?:\bnot|n['’]t|\bno) (?:need|want)\b")
_REQUEST = re.compile(
    r"(?i)\b(?:like|want|need|please|can|could|would|hoping|looking|let's|trying|possible|help)\b"
)


class Restriction(NamedTuple):
    action: str
    """The stem of what may not be done. Empty for a limit on number."""
    subject: frozenset[str]
    only: bool = False
    """The action is allowed for this subject alone, and not forbidden for it."""
    needs: tuple[str, str] | None = None
    """A field, and the value that it must have for the action to be allowed."""


def remember(scene: Scene) -> None:
    """A rule enters the bank when a person first asks for the kind of thing that it restricts."""
    asked = {word for sentence in scene.latest.heard_sentences for word in _request_words(sentence)}
    if not asked:
        return
    instructions = (m.content for m in scene.opening.turn.messages if m.role == "system")
    for rule in _rules_in("\n".join(instructions)[:MAX_INSTRUCTIONS]):
        if not asked.isdisjoint(_triggers(rule)):
            scene.save("Rule", rule, (0,))


@lru_cache(maxsize=1_024)
def _triggers(rule: str) -> set[str]:
    limited = (min(each.subject).split()[-1] for each in _restrictions(rule) if not each.action)
    return {each.action for each in _restrictions(rule)} | vocabulary(" ".join(limited))


def remind(scene: Scene) -> Iterator[Reminder]:
    latest = scene.latest
    just_read = any(not scene.age(entry) for entry in scene.entries("Record"))
    if not latest.number or not (latest.heard or just_read):
        return
    focus = in_focus(scene)
    for entry in scene.entries("Rule"):
        rule = f"The rule is {quoted(body(entry), 400)} [turn 0]"
        for restriction in _restrictions(body(entry)):
            if asked := _asks_outright(latest, restriction):
                yield Reminder(
                    "requirement", f"The user said {quoted(asked, 160)} {rule}", (entry,)
                )
            for record in focus if restriction.action else ():
                keys = _fields_at_odds(record, restriction, body(entry))
                if keys and _wants(scene, record, restriction):
                    text = f"{record.showing(keys)}. {rule}"
                    yield Reminder("requirement", text, (entry, record.entry))


@lru_cache(maxsize=32)
def _rules_in(instructions: str) -> list[str]:
    pairs = pairwise(["", *sentences(instructions)])
    rules = (f"{a} {b}" if b.startswith("Otherwise") else b for a, b in pairs if _restrictions(b))
    return [excerpt(rule, 400) for rule in rules]


@lru_cache(maxsize=1_024)
def _restrictions(rule: str) -> tuple[Restriction, ...]:
    rule = rule[:400]
    found = []
    for match in _PASSIVE.finditer(rule):
        only = match[1].lower().startswith("only ")
        if needs := _CONDITION.match(rule, match.end()):
            subject = frozenset(words(match[1]))
            found.append(Restriction(_action(match[2]), subject, True, (needs[1], needs[2])))
        elif only or match[3] or " can be " not in match[0]:
            found.append(Restriction(_action(match[2]), frozenset(words(match[1])), only))
    for match in _ACTIVE.finditer(rule):
        found.append(
            Restriction(_action(match[1]), frozenset(words(_OBJECT_END.sub("", match[2]))))
        )
    found += (Restriction("", frozenset((noun.lower(),))) for noun in _AT_MOST_ONE.findall(rule))
    return tuple(restriction for restriction in found if restriction.subject)


def _action(verb: str) -> str:
    stem = "".join(words(verb)) or verb
    return SAME_ACTION.get(stem, stem)


@lru_cache(maxsize=256)
def _request_words(sentence: str) -> list[str]:
    asks = _REQUEST.search(sentence) and not _DECLINING.search(sentence)
    found = words(_NOT_ASKED_FOR.sub("", sentence)) if asks else []
    return [SAME_ACTION.get(word, word) for word in found]


def _asks_outright(reading: ParsedTurn, restriction: Restriction) -> str:
    """The sentence in which the person asks for the very thing that is restricted."""
    action, subject, only, _ = restriction
    for sentence in reading.heard_sentences if not only else ():
        asked = _request_words(sentence)
        if action in asked:
            following = asked[asked.index(action) + 1 :][: len(subject) + 1]
            if subject <= set(following):
                return sentence
        elif asked and not action and _uses_several(sentence, min(subject)):
            return sentence
    return ""


def _uses_several(sentence: str, thing: str) -> bool:
    """Whether a sentence wants several of a thing, by its whole name or by the last word alone."""
    noun = thing.rpartition(" ")[2]
    plural = re.compile(
        rf"\b(?:{re.escape(thing)}|(?:my|the|both|two|three|all) {re.escape(noun)})s\b"
    )
    using = _USING.search(sentence)
    return bool(using and plural.search(sentence, using.end())) and not _ONE_OF.search(sentence)


def _fields_at_odds(record: Entity, restriction: Restriction, rule: str) -> list[str]:
    """The record's fields that put it under the restriction."""
    values = record.value_words
    named = [key for key, value in values.items() if value and value <= restriction.subject]
    if restriction.only:
        is_about = set(words(record.kind)) <= restriction.subject
        if restriction.needs:
            key, value = restriction.needs
            return [key] if is_about and record.fields.get(key, value) != value else []
        return [key for key in ("status", "state") if key in values and is_about and not named]
    # `Basic economy flights` are not all economy flights: the value must be the whole qualifier.
    whole = [key for key in named if _qualifies(record.fields[key], rule)]
    if not whole:
        return []
    conditions = [key for key in values if vocabulary(key) <= vocabulary(rule) and key not in whole]
    if any(record.fields[key] in ("yes", "true") for key in conditions):
        return []
    return whole + [key for key in conditions if record.fields[key] in ("no", "false")]


def _qualifies(value: str, rule: str) -> bool:
    phrase = value.replace("_", " ")
    return bool(
        re.search(rf"(?:^|[,:] |\b(?:or|and|a|an|the) ){re.escape(phrase)}\b", rule.lower())
    )


def _wants(scene: Scene, record: Entity, restriction: Restriction) -> bool:
    """Whether the action was asked for just now or, for a record just read, not long before."""
    readings = (scene.opening, *scene.recent)
    fresh = not scene.age(record.entry) and not any(step.changes for step in scene.latest.steps)
    if not fresh and _ANOTHER.search(scene.latest.heard):
        return False
    # An agent that is leafing through a person's orders meets many in the wrong state.
    if restriction.only and not any(record.id in each.heard + each.said for each in readings):
        return False
    # To change a passenger's name is not to change a flight.
    objects = restriction.subject | vocabulary(f"{record.kind} {record.id} {WHOLE_RECORD}")
    for reading in [each for each in readings if each.heard][:-4:-1] if fresh else [scene.latest]:
        requests = list(map(_request_words, reading.heard_sentences))
        for asked in (each for each in requests if restriction.action in each):
            following = asked[asked.index(restriction.action) + 1 :][:2]
            if restriction.only or not following or objects.intersection(following):
                return True
        if any(word in ACTIONS for asked in requests for word in asked):
            return False  # The person has since asked for something else.
    return False
