"""Mixing up two orders, accounts or other records of one kind."""

import re
from collections.abc import Iterator

from memory.engines.extractive.watch.records import records, save_records
from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene, body, cited
from memory.text.prose import excerpt, quoted
from memory.text.values import holds, identifiers

IN_HAND_TURNS = 12
"""After this long, the talk may well have moved on from a record."""

_AGREEMENT = re.compile(r"(?i)\b(?:yes|go ahead|proceed|please do|i confirm)\b|好的|确认")
_CODE = re.compile(r"(?=.*[A-Za-z#])(?=.*\d)[\w#-]{5,}|[A-Z]{6,}")
_SEVERAL = re.compile(r"(?i)\b(?:all|both|each|these|those|other|another|them)\b")


def remember(scene: Scene) -> None:
    save_records(scene)
    done = "\n".join(s.signature for s in scene.latest.steps if s.changes and not s.failed)
    for entry in scene.entries("Named") if done else ():
        if any(
            holds(done, value) for value in identifiers(entry.content) if _CODE.fullmatch(value)
        ):
            scene.delete(entry)
            scene.save("Handled", body(entry), (*entry.cites, scene.latest.number))
    if len(scene.latest.heard) > 1_500:
        return  # A long brief names many things, and none of them as the one in hand.
    for sentence in scene.latest.heard_sentences:
        if codes := [value for value in identifiers(sentence) if _CODE.fullmatch(value)]:
            for entry in scene.entries("Named"):
                if all(holds(entry.content, code) for code in codes):
                    scene.delete(entry)
            scene.save("Named", excerpt(sentence, 200))


def remind(scene: Scene) -> Iterator[Reminder]:
    """The person named one record, and the agent is about to change, or has changed, another."""
    latest = scene.latest
    named = [entry for entry in scene.entries("Named") if scene.age(entry) <= IN_HAND_TURNS]
    changes = "\n".join(step.call.arguments_text for step in latest.steps if step.changes)
    subject = changes or (latest.said if agrees(latest) else "")
    if not subject or not named:
        return
    if any(_SEVERAL.search(reading.heard) for reading in scene.recent):
        return
    known = records(scene)
    also_named = [body(entry) for topic in ("Named", "Handled") for entry in scene.entries(topic)]
    also_named += (reading.heard for reading in (scene.opening, *scene.recent))
    for other in known:
        if not holds(subject, other.id) or any(holds(text, other.id) for text in also_named):
            continue
        for record in (each for each in known if each.key == other.key):
            entry = next((e for e in named if holds(e.content, record.id)), None)
            if entry and not holds(subject, record.id):
                text = (
                    f"The user named {record.kind} {record.id}: {quoted(body(entry), 200)} "
                    f"{cited(entry)} The last turn was about {other.id}, another {record.kind}."
                )
                yield Reminder("entity", text, (entry, record.entry, other.entry))


def agrees(reading: ParsedTurn) -> bool:
    """Whether the person has just given a go-ahead, so that the next turn is likely to act."""
    return bool(_AGREEMENT.search(reading.heard))
