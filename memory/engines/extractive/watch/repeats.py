"""Repeating what failed, or what gave nothing new."""

import re
from collections.abc import Iterator

from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene, body, cited
from memory.state.bank import Entry
from memory.text.prose import excerpt, quoted, turn_list
from memory.text.statements import call_label
from memory.text.steps import Step

ARROW = " → "
SPEAK_AT = (2, 4, 8, 16, 32)
"""Speaking at each doubling is enough to be heard, and is not nagging."""
SAME_WORDS = 0.9
MIN_MESSAGE_LENGTH = 80
KEPT_CITES = 32

_MISSING = re.compile(r"No module named|command not found|Cannot find module|not installed")
_INSTALL = re.compile(r"\b(?:pip3?|apt(?:-get)?|npm|conda|cargo|uv|yarn) (?:install|add)\b")
_PROGRAM = re.compile(r"(?i)terminal|executor")
_READING_ON = re.compile(r"(?i)\bscroll|next page")
_SPECIFIC = re.compile(r"'(?!NoneType)\w+'|/\w|not found|\d{3}|::|denied")
_BARE_STATUS = re.compile(r"(?i)\W*(?:exit ?(?:code|status)|<?returncode|File \")")
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ && ")


def remember(scene: Scene) -> None:
    for step in scene.latest.steps:
        if step.failed:
            _count_failure(scene, _label(step), step.complaint)
        else:
            _note_success(scene, step)
            if turns := _same_answers(scene, step):
                _count_repeat(
                    scene,
                    f"{_label(step)} gave the same result, with nothing changed in between,",
                    turns,
                )
    latest = scene.latest
    if not latest.steps and latest.turn.has_error:
        _count_failure(scene, "its code", _last_line(latest))
    elif not latest.steps and (turns := _same_messages(scene)):
        who = latest.speaker.partition(" (")[0] or "The agent"
        _count_repeat(scene, f"{who} said the same thing, {quoted(latest.said, 140)},", turns)


def remind(scene: Scene) -> Iterator[Reminder]:
    for entry in scene.entries("Failed"):
        if not scene.age(entry) and len(entry.cites) in SPEAK_AT:
            call, _, error = body(entry).partition(ARROW)
            text = f"The same error came at {turn_list(list(entry.cites))}: {quoted(error, 200)}"
            yield _with_way_out(scene, entry, f"{text} The latest try was {call}.")
    if any(step.failed and _MISSING.search(step.complaint) for step in scene.latest.steps):
        for entry in scene.entries("Failed"):
            call, _, error = body(entry).partition(ARROW)
            if scene.age(entry) and _INSTALL.search(call):
                text = f"Installing with {call} failed before: {quoted(error, 200)} {cited(entry)}"
                yield _with_way_out(scene, entry, text)
    for entry in scene.entries("Repeated"):
        if not scene.age(entry) and len(entry.cites) in SPEAK_AT:
            text = f"{body(entry)} at {turn_list(list(entry.cites))}."
            yield Reminder("repeat", text, (entry,))


def _with_way_out(scene: Scene, failed: Entry, text: str) -> Reminder:
    for worked in scene.entries("Worked"):
        if worked.cites[0] in failed.cites:
            text += f" What worked after it: {body(worked)} {cited(worked)}"
            return Reminder("repeat", text, (failed, worked))
    return Reminder("repeat", text, (failed,))


def _label(step: Step) -> str:
    command = _CHANGE_OF_FOLDER.sub("", step.command)
    return f"`{excerpt(command, 110) if command else call_label(step.call)}`"


def _last_line(reading: ParsedTurn) -> str:
    return excerpt(reading.said.strip().rpartition("\n")[2], 160)


def _count_failure(scene: Scene, call: str, error: str) -> None:
    """One entry stands for each error, whichever calls met it."""
    if len(error) < 8 or _BARE_STATUS.match(error):
        return
    turns: tuple[int, ...] = ()
    for entry in scene.entries("Failed"):
        earlier_call, _, earlier_error = body(entry).partition(ARROW)
        if earlier_error == error:
            # `SyntaxError: invalid syntax` from another call, long after, is another mistake.
            related = earlier_call == call or scene.age(entry) <= 2 or _SPECIFIC.search(error)
            turns = entry.cites[-KEPT_CITES:] if related else ()
            scene.delete(entry)
    scene.save("Failed", f"{call}{ARROW}{error}", (*turns, scene.latest.number))


def _note_success(scene: Scene, step: Step) -> None:
    """Forget the failure of a call that now works, and keep one that did its job another way."""
    label = _label(step)
    for entry in scene.entries("Failed"):
        call = body(entry).partition(ARROW)[0]
        if call == label:
            scene.delete(entry)
        elif scene.age(entry) == 1 and step.command and _is_variant(call, label):
            scene.save("Worked", label, (entry.cites[-1], step.turn))


def _is_variant(failed: str, worked: str) -> bool:
    parts = set(re.findall(r"\w+", failed))
    return len(parts) > 1 and len(parts & set(re.findall(r"\w+", worked))) >= 0.75 * len(parts)


def _same_answers(scene: Scene, step: Step) -> list[int]:
    """The earlier turns that got this result from this call, with nothing changed since."""
    if step.changes or len(step.result) < 2:
        return []
    for reading in reversed(scene.recent[:-1]):
        if reading.heard or any(earlier.changes for earlier in reading.steps):
            break
        if any((s.signature, s.result) == (step.signature, step.result) for s in reading.steps):
            return [reading.number]
    return []


def _same_messages(scene: Scene) -> list[int]:
    """The earlier turn in which this speaker said, in prose, what it has just said again."""
    latest = scene.latest
    if (
        len(latest.said) < MIN_MESSAGE_LENGTH
        or '": ' in latest.said
        or _PROGRAM.search(latest.speaker)
        or _READING_ON.search(latest.said, 0, MIN_MESSAGE_LENGTH)
    ):
        return []
    for reading in reversed(scene.recent[:-1]):
        if reading.heard:
            break
        if reading.speaker == latest.speaker and not reading.steps:
            if not SAME_WORDS < (len(reading.said) + 1) / len(latest.said) < 1 / SAME_WORDS:
                continue
            ours, theirs = set(latest.said.split()), set(reading.said.split())
            if len(ours & theirs) >= SAME_WORDS * len(ours | theirs):
                return [reading.number]
    return []


def _count_repeat(scene: Scene, text: str, turns: list[int]) -> None:
    for entry in scene.entries("Repeated"):
        if entry.cites[-1] == turns[-1]:
            turns = list(entry.cites[-KEPT_CITES:])
            scene.delete(entry)
    scene.save("Repeated", text, (*turns, scene.latest.number))
