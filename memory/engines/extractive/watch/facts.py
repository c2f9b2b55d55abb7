"""Ignoring a record: the person says one thing of a field, and a tool gave another."""

import re
from collections.abc import Iterator
from functools import lru_cache

from memory.engines.extractive.watch.records import Entity, in_focus, just_read, save_records
from memory.engines.extractive.watch.scene import Reminder, Scene
from memory.text.prose import quoted

MAX_REMARK = 1_500

_HAVING = r"\b(?:i|we)\b[\w' ]{0,20}\b(?:have|had|bought|purchased|got|added)\b(?: \w+){0,2} "
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|without|if)\b|n['’]t")


def remember(scene: Scene) -> None:
    save_records(scene)


def remind(scene: Scene) -> Iterator[Reminder]:
    for record in in_focus(scene) if scene.latest.heard or just_read(scene) else ():
        yield from _mistaken_claims(scene, record)


def _mistaken_claims(scene: Scene, record: Entity) -> Iterator[Reminder]:
    fresh = not scene.age(record.entry)
    for turn in reversed((scene.opening, *scene.recent)) if fresh else (scene.latest,):
        for sentence in turn.heard_sentences if len(turn.heard) < MAX_REMARK else ():
            lowered = sentence.lower()
            for key, value in () if _NEGATION.search(sentence) else record.fields.items():
                if _contradicts(lowered, key.lower(), value.lower(), scene.opening.instructions):
                    text = (
                        f"{record.showing([key])}, although the user said "
                        f"{quoted(sentence, 200)} [turn {turn.number}]"
                    )
                    yield Reminder("fact", text, (record.entry,))


def _contradicts(sentence: str, key: str, value: str, instructions: str) -> bool:
    noun = key.rpartition("_")[2]
    if len(noun) < 4 or noun[:4] not in sentence or value in sentence.split():
        return False
    if value in ("no", "false"):
        return bool(re.search(_HAVING + re.escape(noun), sentence)) and "?" not in sentence
    return any(phrase in sentence for phrase in _alternatives(instructions, noun, value))


@lru_cache(maxsize=256)
def _alternatives(instructions: str, noun: str, value: str) -> frozenset[str]:
    """What else the instructions put where the value stands: `a paid plan` beside `a free plan`."""
    pairs = re.findall(rf"\b(?:a|an|is) (\w+) ({re.escape(noun[:4])}\w*)", instructions.lower())
    choices = {(choice, word) for choice, word in pairs if noun.startswith(word)}
    if not any(choice == value for choice, _ in choices):
        return frozenset()
    return frozenset(f"{choice} {word}" for choice, word in choices if choice != value)
