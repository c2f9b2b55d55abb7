"""What was established: records that a person gets wrong, and the agent's own conclusions."""

import re
from collections.abc import Iterator
from functools import lru_cache

from memory.engines.extractive.watch.records import in_focus, just_read, records, save_records
from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene
from memory.text.prose import excerpt, has_any, quoted
from memory.text.statements import stated

MAX_REMARK = 1_500

_CONCLUSIONS = {"diagnosis": "Diagnosis", "ruled_out": "Ruled out", "doubt": "Unconfirmed"}
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|without|if)\b|n['’]t")


def remember(scene: Scene) -> None:
    save_records(scene)
    # No rule can tell whether a conclusion still stands, so none is brought up.
    for kind, sentence in dict(stated(scene.latest.spoken)).items():
        if kind in _CONCLUSIONS and '": ' not in sentence and not sentence.endswith(":"):
            scene.save(_CONCLUSIONS[kind], excerpt(sentence, 300))


def remind(scene: Scene) -> Iterator[Reminder]:
    """A person gives a field another of its values, and the agent has not given the record's."""
    if not (scene.latest.heard or just_read(scene)):
        return
    choices = _choices(scene.opening.instructions)
    for record in records(scene):
        turns = (scene.latest,) if scene.age(record.entry) else (scene.opening, *scene.recent)
        for key, written in record.fields.items():
            noun, value = key.lower().rpartition("_")[2], written.lower()
            for word, others in choices[value].items() if value in choices else ():
                claim = noun.startswith(word) and _claim(turns, others, value)
                if claim and record in in_focus(scene) and not _has_told(scene, value):
                    yield Reminder("fact", f"{record.showing([key])}. {claim}", (record.entry,))


def _claim(turns: tuple[ParsedTurn, ...], others: tuple[str, ...], value: str) -> str:
    for turn in reversed(turns):
        if len(turn.heard) < MAX_REMARK and has_any(turn.heard, others):
            for sentence in (each for each in turn.heard_sentences if has_any(each, others)):
                if value not in sentence.lower().split() and not _NEGATION.search(sentence):
                    return f"The user said {quoted(sentence, 200)} [turn {turn.number}]"
    return ""


def _has_told(scene: Scene, value: str) -> bool:
    return any(value in turn.said.lower() for turn in scene.recent)


@lru_cache(maxsize=32)
def _choices(instructions: str) -> dict[str, dict[str, tuple[str, ...]]]:
    """By a qualifier and its noun, what else the instructions put there: `a paid plan` beside
    `a free plan`."""
    nouns: dict[str, set[str]] = {}
    for qualifier, noun in re.findall(r"\b(?:a|an|is) (?=(\w+) (\w{4,}))", instructions.lower()):
        nouns.setdefault(noun, set()).add(qualifier)
    choices: dict[str, dict[str, tuple[str, ...]]] = {}
    for noun, qualifiers in nouns.items():
        for own in qualifiers:
            others = tuple(f"{other} {noun}" for other in qualifiers - {own})
            choices.setdefault(own, {})[noun] = others
    return choices
