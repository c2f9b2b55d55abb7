"""Ignoring a verified fact: a record, a correction, or what the environment said of itself."""

import re
from collections.abc import Iterator
from functools import lru_cache

from memory.engines.extractive.watch.entities import agrees
from memory.engines.extractive.watch.records import Entity, in_focus
from memory.engines.extractive.watch.scene import Reminder, Scene, body, cited
from memory.text.prose import excerpt, has_any, quoted, sentence_at
from memory.text.values import holds, identifiers

EDGE = 2_000

_REPLACED = re.compile(
    r"(?i)\b(?:instead of|rather than|not) (?:the |order |item )?([\w#-]*\d[\w-]*)"
)
_LIMITS = (
    re.compile(r"(?<![\w.-])([\w.-]+): command not found"),
    re.compile(r"(?:Read-only file system|Permission denied): '([^'\n]+)'"),
    re.compile(r"'?(/[\w./-]{1,255})'?: (?:Read-only file system|Permission denied)"),
)
_MOVED = re.compile(
    r"(?i)\b(?:has|have) (?:been )?moved to [^\n]{0,60}?(https?://\S*[\w/]|/[\w./-]*\w)"
)
_HAVING = (
    r"\b(?:i|we)\b[\w' ]{0,20}\b(?:have|had|bought|purchased?|got|added|paid for)\b(?: \w+){0,2} "
)
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|without|if)\b|n['’]t")


def remember(scene: Scene) -> None:
    latest = scene.latest
    for sentence in latest.heard_sentences if latest.number else ():
        if _correction(sentence):
            scene.save("Correction", excerpt(sentence, 240))
    for step in latest.steps:
        text = step.result[-EDGE:]
        if has_any(text, ("not found", "read-only", "denied", "moved to")):
            for pattern in (_MOVED, *_LIMITS):
                if match := pattern.search(text):
                    scene.save("Environment", excerpt(sentence_at(text, match.start()), 240))


def remind(scene: Scene) -> Iterator[Reminder]:
    yield from _superseded(scene)
    yield from _environment(scene)
    just_read = any(not scene.age(entry) for entry in scene.entries("Record"))
    for record in in_focus(scene) if scene.latest.heard or just_read else ():
        yield from _mistaken_claims(scene, record)


def _correction(sentence: str) -> tuple[str, str] | None:
    """The old value and the new, where a sentence replaces one with another of the same form."""
    old = _REPLACED.search(sentence)
    if not old:
        return None
    alike = (value for value in identifiers(sentence) if len(value) == len(old[1].lstrip("#")))
    new = next((value for value in alike if value not in old[1]), None)
    return (old[1], new) if new else None


def _superseded(scene: Scene) -> Iterator[Reminder]:
    latest = scene.latest
    for entry in scene.entries("Correction"):
        old, new = _correction(body(entry)) or ("", "")
        told = f"{latest.said}\n{latest.acted}"
        if not old or not scene.age(entry) or holds(told, new):
            continue
        carried_out = any(s.changes and new in s.signature for r in scene.recent for s in r.steps)
        if holds(told, old) or (agrees(latest) and scene.age(entry) > 1 and not carried_out):
            text = f"The user replaced {old} with {new}: {quoted(body(entry), 240)} {cited(entry)}"
            yield Reminder("fact", text, (entry,), again_after=3)


def _environment(scene: Scene) -> Iterator[Reminder]:
    latest = scene.latest
    for entry in scene.entries("Environment"):
        text = f"Already known: {quoted(body(entry), 240)} {cited(entry)}"
        if moved := _MOVED.search(entry.content):
            if scene.age(entry) == 1 and latest.steps and moved[1] not in latest.acted:
                yield Reminder("fact", f"{text} That place has not been tried.", (entry,))
        elif scene.age(entry):
            subjects = (match[1] for limit in _LIMITS if (match := limit.search(entry.content)))
            met = (step for step in latest.steps if body(entry)[-40:] in step.result[-EDGE:])
            if any(holds(step.signature, subject) for step in met for subject in subjects):
                yield Reminder("fact", f"{text} The last call ran into it again.", (entry,))


def _mistaken_claims(scene: Scene, record: Entity) -> Iterator[Reminder]:
    """The person says one thing of a field, and the record another."""
    fresh = not scene.age(record.entry)
    for reading in reversed((scene.opening, *scene.recent)) if fresh else (scene.latest,):
        for sentence in reading.heard_sentences if len(reading.heard) < 1_500 else ():
            for key, value in record.fields.items():
                if _contradicts(scene, sentence.lower(), key, value):
                    text = (
                        f"{record.showing([key])}, although the user said "
                        f"{quoted(sentence, 200)} [turn {reading.number}]"
                    )
                    yield Reminder("fact", text, (record.entry,))


def _contradicts(scene: Scene, sentence: str, key: str, value: str) -> bool:
    noun = key.rpartition("_")[2].lower().removesuffix("ship")
    if len(noun) < 4 or noun not in sentence or value.lower() in sentence.split():
        return False
    if _NEGATION.search(sentence):
        return False
    if value in ("no", "false"):
        return bool(re.search(_HAVING + re.escape(noun), sentence)) and "?" not in sentence
    choices = _choices(scene.opening.turn.messages[0].content, noun)
    claimed = (choice for choice in choices if f"{choice} {noun}" in sentence)
    return value.lower() in choices and next(claimed, None) is not None


@lru_cache(maxsize=256)
def _choices(instructions: str, noun: str) -> frozenset[str]:
    """The words that stand before a noun in the instructions, as `gold` does in `gold member`."""
    before = re.findall(rf"\b(?:a|an|is) (\w+) {re.escape(noun)}", instructions.lower())
    return frozenset(before)
