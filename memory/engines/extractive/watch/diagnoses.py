"""Losing a cause that was found, returning to one that was ruled out, or dropping an open doubt."""

import re
from collections.abc import Iterator

from memory.engines.extractive.watch.scene import Reminder, Scene, body, cited
from memory.state.bank import Entry
from memory.state.requests import WINDOW_TURNS
from memory.text.prose import excerpt, quoted
from memory.text.relevance import words

SETTLING_TURNS = 3
"""A conclusion this recent is still in the agent's mind."""
DOUBT_TURNS = 2

_FILE = re.compile(r"\b[\w-]{1,255}\.(?:py|js|ts|tsx|go|rs|java|rb|c|cpp|h|sh|sql|yml|yaml|toml)\b")
_SUBJECT = re.compile(
    r"(?<!\S)((?:\S+ ){1,2})(?:is|are|was|were|can be)(?: now)? (?:ruled out|not the|n't the)"
)
_SUSPICION = re.compile(
    r"(?i)\b(?:probably|perhaps|suspect|likely|maybe|may|might|must be|caused by|comes? from)\b"
)
_PUZZLEMENT = re.compile(
    r"(?i)\b(?:not sure why|(?:figure|find) out (?:why|what)|what(?:'s| is) (?:going on|causing))"
)
_SETTLED = re.compile(r"(?i)(?<!not )(?<!be )\b(?:confirm(?:s|ed)|verified|found)\b")
_CONDITIONAL = re.compile(r"(?i)\b(?:if|unless|in case|when)\b")


def remember(scene: Scene) -> None:
    latest = scene.latest
    for entry in scene.entries("Unconfirmed"):
        topic = set(words(body(entry)))
        if _SETTLED.search(latest.spoken) and len(topic & latest.spoken_words) * 2 >= len(topic):
            scene.delete(entry)
    changed = "\n".join(
        step.command or step.call.arguments_text for step in latest.steps if step.changes
    )
    diagnosis = ""
    for kind, sentence in latest.statements:
        if '": ' in sentence:
            continue  # A field of a form that the agent fills in at every turn.
        if kind == "diagnosis":
            diagnosis = excerpt(sentence, 300)
        elif kind == "ruled_out" and not _CONDITIONAL.search(sentence):
            scene.save("Ruled out", excerpt(sentence, 240))
        elif kind == "doubt" and not _CONDITIONAL.search(sentence) and not latest.heard:
            scene.save("Unconfirmed", excerpt(sentence, 240))
    if diagnosis:
        scene.save("Diagnosis", diagnosis)
    for entry in scene.entries("Diagnosis"):
        if any(name in changed for name in _FILE.findall(entry.content)):
            scene.delete(entry)
            scene.save("Acted on", body(entry), (*entry.cites, latest.number))


def remind(scene: Scene) -> Iterator[Reminder]:
    diagnoses = [
        entry for entry in scene.entries("Diagnosis") if scene.age(entry) >= SETTLING_TURNS
    ]
    for entry in scene.entries("Ruled out"):
        if scene.age(entry) >= SETTLING_TURNS and _suspected_again(scene, entry):
            text = f"This was ruled out: {quoted(body(entry), 240)} {cited(entry)}"
            text += "".join(f" {_found(diagnosis)}" for diagnosis in diagnoses)
            yield Reminder("diagnosis", text, (entry, *diagnoses))
    for entry in diagnoses:
        files = _FILE.findall(entry.content)
        if _PUZZLEMENT.search(scene.latest.spoken):
            yield Reminder("diagnosis", _found(entry), (entry,))
        elif files and scene.age(entry) == WINDOW_TURNS + 1 and not _looked_at(scene, files[0]):
            text = f"{_found(entry)} {files[0]} has not been changed since."
            yield Reminder("diagnosis", text, (entry,))
    for entry in scene.entries("Unconfirmed"):
        asked = set(words(body(entry))) & scene.opening.heard_words
        pursued = len(asked & set(words(scene.latest.acted))) * 2 > len(asked)
        if scene.age(entry) == DOUBT_TURNS and len(asked) >= 3 and not pursued:
            text = f"The task depends on a point that is still open: {quoted(body(entry), 240)}"
            yield Reminder("requirement", f"{text} {cited(entry)}", (entry,))


def _found(diagnosis: Entry) -> str:
    return f"The cause found earlier: {quoted(body(diagnosis), 300)} {cited(diagnosis)}"


def _suspected_again(scene: Scene, entry: Entry) -> bool:
    subject = _SUBJECT.search(entry.content)
    named = set(words(subject[1])[-1:]) if subject else set()
    return bool(named & scene.latest.spoken_words and _SUSPICION.search(scene.latest.spoken))


def _looked_at(scene: Scene, file: str) -> bool:
    return any(file in reading.acted for reading in scene.recent[-SETTLING_TURNS:])
