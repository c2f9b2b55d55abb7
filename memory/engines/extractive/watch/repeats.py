"""Repeating what failed or gave nothing new, and losing the cause that was found for it."""

import re
from collections.abc import Iterator

from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene, body, cited
from memory.state.bank import Entry
from memory.state.requests import WINDOW_TURNS
from memory.text.code import brief
from memory.text.output import error_shown, legible, printed
from memory.text.prose import excerpt, is_program, quoted, turn_list
from memory.text.steps import Step

ARROW = " → "
SPEAK_AT = (2, 4, 8, 16, 32)
"""Speaking at each doubling is enough to be heard, and is not nagging."""
LOOP_AT = (3, 12)
"""To read something a second time is ordinary."""
SAME_WORDS = 0.9
MIN_MESSAGE_LENGTH = 80
KEPT_CITES = 32

_READING_ON = re.compile(r"(?i)\bscroll|next page")
_TOPICS = {"diagnosis": "Diagnosis", "ruled_out": "Ruled out", "doubt": "Unconfirmed"}
_SPECIFIC = re.compile(r"'(?!NoneType)\w+'|/\w|not found|\d{3}|::|denied")
_BARE_STATUS = re.compile(r"(?i)\W*(?:exit ?(?:code|status)|<?returncode|File \")")


def remember(scene: Scene) -> None:
    for step in scene.latest.steps:
        if step.failed:
            _count_failure(scene, _label(step), step.cause)
        else:
            _note_success(scene, step)
            if turns := _same_answers(scene, step):
                result = " ".join(map(legible, printed(step.result)[:400].split("\n")))
                answer = quoted(result, 100) if result.strip() else "no output"
                _count_repeat(scene, f"{_label(step)} gave the same result, {answer},", turns)
    latest = scene.latest
    for kind, sentence in dict(latest.statements).items():
        if kind in _TOPICS and '": ' not in sentence and not sentence.endswith(":"):
            scene.save(_TOPICS[kind], excerpt(sentence, 300))
    if not latest.steps and latest.turn.has_error:
        _count_failure(scene, "its code", _last_line(latest))
    elif not latest.steps and (turns := _same_messages(scene)):
        who = latest.speaker.partition(" (")[0] or "The agent"
        _count_repeat(scene, f"{who} said the same thing, {quoted(latest.said, 140)},", turns)


def remind(scene: Scene) -> Iterator[Reminder]:
    for entry in scene.entries("Failed"):
        if (
            not scene.age(entry)
            and len(entry.cites) in SPEAK_AT
            and not _is_debugging(scene, entry)
        ):
            call, _, error = body(entry).partition(ARROW)
            text = f"The same error came at {turn_list(list(entry.cites))}: {quoted(error, 200)}"
            yield _with_way_out(scene, entry, f"{text} The latest try was {call}.")
    for entry in scene.entries("Repeated"):
        if not scene.age(entry) and len(entry.cites) in LOOP_AT:
            text = f"{body(entry)} at {turn_list(list(entry.cites))}."
            yield Reminder("repeat", text, (entry,))


def _is_debugging(scene: Scene, failed: Entry) -> bool:
    """A command that fails a second time, soon after an edit, is no news to the agent."""
    if len(failed.cites) > 2 or failed.cites[-1] - failed.cites[0] > WINDOW_TURNS:
        return False
    since = (step for turn in scene.recent if turn.number > failed.cites[0] for step in turn.steps)
    return any(s.command for s in scene.latest.steps) and any(s.changes for s in since)


def _with_way_out(scene: Scene, failed: Entry, text: str) -> Reminder:
    for worked in scene.entries("Worked"):
        if worked.cites[0] in failed.cites:
            text += f" What worked after it: {body(worked)} {cited(worked)}"
            return Reminder("repeat", text, (failed, worked))
    for cause in scene.entries("Diagnosis"):
        if scene.age(cause) >= WINDOW_TURNS // 2 and failed.cites[0] < cause.cites[0]:
            text += f" In between, the agent concluded: {quoted(body(cause), 300)} {cited(cause)}"
            return Reminder("diagnosis", text, (failed, cause))
    return Reminder("repeat", text, (failed,))


def _label(step: Step) -> str:
    return brief(step, 110) if step.command else f"`{brief(step, 80)}`"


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
    failures = scene.entries("Failed")
    label = _label(step) if failures else ""
    for entry in failures:
        call = body(entry).partition(ARROW)[0]
        if call == label:
            scene.delete(entry)
        elif scene.age(entry) == 1 and step.command and _is_variant(call, label, step):
            scene.save("Worked", label, (entry.cites[-1], step.turn))


def _is_variant(failed: str, worked: str, step: Step) -> bool:
    """The same job in other words. A shell's `:` succeeds and does nothing."""
    parts = set(re.findall(r"\w+", failed))
    shared = parts & set(re.findall(r"\w+", worked))
    is_run = not step.changes and not step.command.startswith(":") and not error_shown(step.result)
    return is_run and len(parts) > 1 and len(shared) >= 0.75 * len(parts)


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
        or is_program(latest.speaker)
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
