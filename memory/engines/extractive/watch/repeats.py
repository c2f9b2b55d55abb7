"""The same call giving the same thing again. Each result is in view, so only the count is news."""

from collections.abc import Iterator

from memory.engines.extractive.watch.scene import Reminder, Scene, body, verbatim
from memory.state.bank import Entry
from memory.state.requests import WINDOW_TURNS
from memory.text.code import GAP
from memory.text.output import is_beyond_edits, legible, printed
from memory.text.prose import turn_list
from memory.text.steps import READ_CHARS, Step

ARROW = "` → "
KEPT_CITES = 32
SHORT_RESULT = 80


def remember(scene: Scene) -> None:
    for step in scene.latest.steps:
        if step.command and not any(map(str.isalnum, step.command[:READ_CHARS])):
            continue  # A command without a word is garbled output, and no attempt at anything.
        if step.failed:
            if step.cause:
                _count(scene, "Failed", step, f"“{_error_line(step)}”")
            continue
        for entry in scene.entries("Failed"):
            if body(entry).startswith(f"`{_call(step)}{ARROW}"):
                scene.delete(entry)
        if not step.changes and len(step.result) > 1 and _last_time(scene, step):
            result = printed(step.result).strip()
            is_short = len(result) <= SHORT_RESULT and "\n" not in result
            _count(scene, "Repeated", step, f"“{result}”" if is_short else "the same result.")


def remind(scene: Scene) -> Iterator[Reminder]:
    for entry in (*scene.entries("Failed"), *scene.entries("Repeated")):
        if not scene.age(entry) and _is_telling(scene, entry):
            call, _, outcome = body(entry).partition(ARROW)
            text = f"The very same call was made at {turn_list(list(entry.cites))}: {call}`"
            yield Reminder("repeat", f"{text}. Each time it gave {outcome}", (entry,))


def _is_telling(scene: Scene, entry: Entry) -> bool:
    """To try or read something a second time is ordinary, unless it is a change that a tool has
    refused, or the first time is long past."""
    turns = entry.cites
    if len(turns) != 2:
        return len(turns) == 3
    refused = (s for s in scene.latest.steps if s.failed and s.changes and not s.command)
    return turns[1] - turns[0] >= WINDOW_TURNS or any(_call(s) in entry.content for s in refused)


def _count(scene: Scene, topic: str, step: Step, outcome: str) -> None:
    call, last = _call(step), _last_time(scene, step)
    text = f"`{call}{ARROW}{outcome}"
    turns: tuple[int, ...] = (last,) if last else ()
    # Beyond the window, a call is known by its label alone, so that has to be all of it.
    is_lasting = step.failed and GAP not in call and is_beyond_edits(step.cause)
    for entry in scene.entries(topic):
        if body(entry) == text:
            if is_lasting or entry.cites[-1] == last:
                turns = entry.cites[-KEPT_CITES:]
            scene.delete(entry)
    scene.save(topic, text, tuple(dict.fromkeys((*turns, step.turn))))


def _last_time(scene: Scene, step: Step) -> int:
    """The recent turn in which this call gave this, if nothing since could have altered that.
    Running a failing command again after other work is how debugging goes."""
    for turn in reversed(scene.recent[:-1]):
        if turn.heard and not step.failed:
            return 0
        for earlier in reversed(turn.steps):
            if earlier.signature == step.signature:
                return turn.number if earlier.result == step.result else 0
            if not earlier.failed and (earlier.changes or (step.failed and step.command)):
                return 0
    return 0


def _call(step: Step) -> str:
    return verbatim(step.command or f"{step.call.name}({step.call.arguments_text})", 160)


def _error_line(step: Step) -> str:
    """The line of the result that holds the cause, as it was printed."""
    words = step.cause.partition(GAP)[0][:40].split()
    text = printed(step.result).strip()
    if len(text) > 2 * READ_CHARS:
        text = f"{text[:READ_CHARS]}{GAP}\n{GAP}{text[-READ_CHARS:]}"
    lines = text.split("\n")
    places = [at for at, line in enumerate(lines) if all(word in line for word in words)]
    if not places:
        return step.cause
    at = places[-1] if step.command else places[0]
    return legible(lines[at]) if "\x1b" in lines[at] else verbatim("\n".join(lines[at:][:2]), 200)
