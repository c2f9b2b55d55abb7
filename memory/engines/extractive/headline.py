"""A cue's first line, which may be all of it that stays in view."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from memory.state.pages import RawPage
from memory.text.code import file_name, files_changed, found_nothing, is_file, paths_of
from memory.text.prose import excerpt
from memory.text.steps import Step, steps_of
from memory.text.values import identifiers, leaves

NAMED_TOOLS = 3
NAMED_SUBJECTS = 2

_SUBJECT = re.compile(
    r"^(?=.*[A-Za-z])(?=\D*\d\D*\d)[\w-]{5,40}$|^(?=.*[A-Z])[A-Z\d]{6}$|\w\.[a-z]{1,4}$"
)


def headline(page: RawPage) -> str:
    """It never names a tool without saying that a call of it failed."""
    first, last = page.turns[0].number, page.turns[-1].number
    where = f"Turns {first}-{last}" if last > first else f"Turn {first}"
    if page.span:
        where += ", continued" if page.span[0] else ", first part"
    tools = Counter(call.name for turn in page.turns for call in turn.tool_calls)
    if not tools:
        speakers = dict.fromkeys(
            m.speaker.partition(" (")[0] for turn in page.turns for m in turn.messages if m.speaker
        )
        return f"{where}: " + (excerpt(", ".join(speakers), 80) or "conversation")
    steps = [step for turn in page.turns for step in steps_of(turn)]
    used = {name: [step for step in steps if step.call.name == name] for name in tools}
    ranked = list(tools)
    if len(ranked) > 1:
        ranked = sorted(tools, key=lambda name: (-_weight(used[name]), -tools[name]))[:NAMED_TOOLS]
    # Only one tool has its subjects, so that they are not taken for another's.
    about = next(({name: found} for name in ranked if (found := _about(used[name]))), {})
    told = [
        name + f" ×{tools[name]}" * (tools[name] > 1) + about.get(name, "") + _ending(used[name])
        for name in tools
        if name in ranked
    ]
    return f"{where}: {', '.join(told + ['…'] * (len(tools) > len(told)))}"


def _failed(step: Step) -> bool:
    return step.failed and not found_nothing(step)


def _weight(steps: list[Step]) -> int:
    changing = [step for step in steps if step.changes]
    return 3 * any(map(_failed, steps)) + bool(changing) + any(map(files_changed, changing))


def _ending(steps: list[Step]) -> str:
    """With no count, since a command may fail and still exit with 0."""
    if not any(map(_failed, steps)):
        return ""
    return " failed" if all(map(_failed, steps)) else " with errors"


def _about(steps: list[Step]) -> str:
    """What one tool's calls were about. For one that failed, what its error names, if anything."""
    subjects = Counter(file_name(value) for step in steps for value in islice(_subjects(step), 3))
    values = [value for value, _ in subjects.most_common() if value]
    if len(steps) == 1 and steps[0].failed:
        blamed = (value for value in _subjects(steps[0]) if value in steps[0].complaint)
        values = list(dict.fromkeys(map(file_name, blamed))) or values[:1]
    shown = values[:NAMED_SUBJECTS] + ["…"] * (len(values) > NAMED_SUBJECTS)
    return f" ({', '.join(shown)})" if shown else ""


def _subjects(step: Step) -> Iterator[str]:
    """The files that a call is given, or else the ids and file names that it starts with."""
    paths = [] if step.command else list(paths_of(step))
    for text in paths or (text for _, text in leaves(step.call.arguments)):
        found = identifiers(text[:200].partition("\n")[0])
        yield from filter(is_file if step.command else _SUBJECT.search, found)
