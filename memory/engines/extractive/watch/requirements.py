"""What the person asked for: files to leave alone, and files to deliver."""

import re
from collections.abc import Iterator

from memory.engines.extractive.watch.scene import Reminder, Scene, body, cited, verbatim
from memory.state.bank import Entry
from memory.text.code import file_name, shell_lines
from memory.text.prohibitions import prohibition_in
from memory.text.prose import excerpt, has_any, quoted

LATE_TURNS = 20

_DEMANDS = (
    *("must ", "do not ", "don't ", "don’t ", "never ", "make sure", "prefer", "at most"),
    *("at least", "no more than", "no later than", "should not", "必须", "不要"),
)
_DELIVERING = re.compile(
    r"(?i)\b(?:create|write|save|output|store|put|produce)\b[^.]{0,80}?[ `'\"](/[\w/-]+\.\w{1,5})\b"
)


def remember(scene: Scene) -> None:
    latest = scene.latest
    sentences = [s for s in latest.heard_sentences if len(s) <= 400 and not s.endswith(":")]
    demands = [sentence for sentence in sentences if has_any(sentence, _DEMANDS)]
    # A long brief has more demands than the bank keeps. Those that can be checked go first.
    for sentence in sorted(demands, key=lambda each: not prohibition_in(each)):
        scene.save("Requirement", sentence)
    for sentence in sentences:
        if "/" in sentence and sentence not in demands and _DELIVERING.search(sentence[:290]):
            scene.save("Deliverable", excerpt(sentence, 300))
    for entry in scene.entries("Deliverable"):
        if file_name(_delivered_file(entry)) in latest.acted:
            scene.delete(entry)


def remind(scene: Scene) -> Iterator[Reminder]:
    for step in (step for step in scene.latest.steps if step.changes):
        for entry in scene.entries("Requirement"):
            rule = prohibition_in(body(entry)) if scene.age(entry) else None
            if rule and (path := rule.broken_by(step)):
                line = next((each for each in shell_lines(step.command) if path in each), "")
                call = verbatim(line, 200) if line else f"{step.call.name}({path})"
                text = f"The agent ran `{call}` [turn {step.turn}]. {_asked(entry)}"
                yield Reminder("requirement", text, (entry,))
    for entry in scene.entries("Deliverable"):
        if scene.age(entry) == LATE_TURNS:
            text = f"No call has named {_delivered_file(entry)} yet. {_asked(entry)}"
            yield Reminder("requirement", text, (entry,))


def _asked(entry: Entry) -> str:
    return f"The user said {quoted(body(entry), 300)} {cited(entry)}"


def _delivered_file(entry: Entry) -> str:
    match = _DELIVERING.search(entry.content)
    return match[1] if match else ""
