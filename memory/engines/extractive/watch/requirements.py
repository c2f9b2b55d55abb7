"""What the person asked for: things to leave alone, files to deliver, and the answer's form."""

import re
from collections.abc import Iterator
from functools import lru_cache

from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene, body, cited
from memory.state.bank import Entry
from memory.state.requests import WINDOW_TURNS
from memory.text.prose import excerpt, has_any, quoted
from memory.text.steps import Step
from memory.text.values import identifiers, leaves

FADING_TURNS = 6
"""A request this recent needs no restating."""
LATE_TURNS = (20, 60)

_FORBIDDING = re.compile(
    r"(?i)\b(?:do not|don['’]t|never|must not|should not|without) "
    r"(?:edit|modif|chang|touch|delet|remov|overwrit|alter)|不要(?:修改|改|删)"
)
_FORM = re.compile(
    r"(?i)\b(?:(?:answer|respon[sd]e?|result|output|list)\b.{0,50}\b(?:format|rounded|percentage|"
    r"comma|alphabetical|decimal|nearest|only the|just the|without)|round(?:ed)? (?:\w+ ){0,3}to "
    r"|(?:give|provide|express|report|return) (?:only|just|your answer|the answer))"
)
_DEMAND = re.compile(
    r"(?i)\b(?:must|do not|don['’]t (?:want|need)|never|make sure|only want|prefer|at most|"
    r"no more than|no later than|at least)\b|必须|不要"
)
_DELIVERING = re.compile(
    r"(?i)\b(?:create|write|save|output|store|put|produce)\b[^.]{0,80}?[ `'\"](/[\w/-]+\.\w{1,5})\b"
)
_FINISHING = re.compile(
    r"(?i)\b(?:ready to (?:submit|answer)|task is (?:now )?(?:complete|done|finished)|"
    r"(?:provide|give|present|write) (?:the|my|a) final answer|now I can answer|"
    r"^request (?:is )?satisfied|"
    r"(?:have|has) (?:all|enough) (?:the )?(?:\w+ )?information)"
)
_FINISHING_HINTS = ("ready to", "task is", "final answer", "can answer", "information", "satisfied")
_WRITING = re.compile(r"\b(?:sed -i|rm )[^\n|;&]*|(?<![-=2&])>>? ?[\w./-]+")


def remember(scene: Scene) -> None:
    latest = scene.latest
    for sentence in latest.heard_sentences:
        if len(sentence) > 400 or sentence.endswith(":"):
            continue
        if any(pattern.search(sentence) for pattern in (_FORBIDDING, _FORM, _DEMAND)):
            scene.save("Requirement", sentence)
        elif "/" in sentence and _DELIVERING.search(sentence):
            scene.save("Deliverable", excerpt(sentence, 300))
    for entry in scene.entries("Deliverable"):
        if _delivered_file(entry).rpartition("/")[2] in latest.acted:
            scene.delete(entry)


def remind(scene: Scene) -> Iterator[Reminder]:
    latest = scene.latest
    finishing = has_any(latest.spoken, _FINISHING_HINTS) and _FINISHING.search(latest.spoken)
    # Reading a protected file is harmless, until it is read in search of a way past a failure.
    tempted = latest.number >= FADING_TURNS and any(
        scene.age(failed) <= WINDOW_TURNS for failed in scene.entries("Failed")
    )
    for entry in scene.entries("Requirement"):
        asked = f"{quoted(body(entry), 300)} {cited(entry)}"
        if scene.age(entry) and (touched := _touched(latest, body(entry), tempted)):
            text = f"The last call touched {touched}. The user said {asked}"
            yield Reminder("requirement", text, (entry,), again_after=3)
        elif finishing and scene.age(entry) >= FADING_TURNS and _FORM.search(entry.content):
            yield Reminder(
                "requirement", f"The answer was asked for in this form: {asked}", (entry,)
            )
    for entry in scene.entries("Deliverable"):
        if finishing or scene.age(entry) in LATE_TURNS:
            text = (
                f"No call has written {_delivered_file(entry)} yet. The user said "
                f"{quoted(body(entry), 300)} {cited(entry)}"
            )
            yield Reminder("requirement", text, (entry,), again_after=FADING_TURNS)


def _delivered_file(entry: Entry) -> str:
    match = _DELIVERING.search(entry.content)
    return match[1] if match else ""


def _touched(reading: ParsedTurn, requirement: str, tempted: bool) -> str:
    """What the turn's calls went near that a requirement says to leave alone."""
    paths, folders = _protected(requirement)
    if not (paths or folders):
        return ""
    targets = identifiers(" ".join(_target(step) for step in reading.steps if step.changes))
    for path in paths:
        was_read = "." in path.rpartition("/")[2] and path in reading.acted
        if any(path in target for target in targets) or (tempted and was_read):
            return path
    return next((path for path in targets if not folders.isdisjoint(path.split("/")[:-1])), "")


@lru_cache(maxsize=256)
def _protected(requirement: str) -> tuple[list[str], set[str]]:
    """Paths, and a folder named by a plain word, as in `do not modify tests`. Reading in such a
    folder is usual."""
    forbidden = _FORBIDDING.search(requirement)
    protected = requirement[forbidden.end() :] if forbidden else ""
    paths = [value for value in identifiers(protected) if "/" in value or "." in value]
    return paths, set(re.findall(r"\b[a-z]{4,}s\b", protected.lower()[:40])[:1])


def _target(step: Step) -> str:
    """The part of a call that names the files it changes."""
    if step.command:
        return " ".join(_WRITING.findall(step.command[:4_000]))
    return " ".join(text for key, text in leaves(step.call.arguments) if key.endswith("path"))
