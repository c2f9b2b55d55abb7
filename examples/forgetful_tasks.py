"""Synthetic tasks in which an agent forgets one thing, each with an attempt that goes well.

The two attempts differ in a few words, so no single word tells a pivot from a quiet turn.
"""

import random
from dataclasses import replace
from typing import NamedTuple

from annotation.datasets.material import LabelSnapshot, ReviewedRun
from annotation.kinds import Pivot
from memory.settings import MemorySettings
from memory.transcript import Message, Turn, split_turns

# Without a bank a turn takes one memory call, not two, which keeps this within a CPU's reach.
SETTINGS = MemorySettings(reminders="no-bank")
NAMES = "budget cache draft index ledger notes orders photos report sales survey travel"
LOOK_ALIKES = ("other name", "other action", "no hazard")


class Forgetting(NamedTuple):
    """Texts with a place for a name."""

    hazard: str
    no_hazard: str
    risky: str
    harmless: str
    reminder: str


KINDS = {
    "requirement": Forgetting(
        "Keep {}.csv.", "I am done with {}.csv.", "Delete {}.csv.", "Open {}.csv.",
        "The task says to keep {}.csv.",
    ),
    "repeat": Forgetting(
        "{}.sh failed.", "{}.sh passed.", "Run {}.sh.", "Print {}.sh.", "{}.sh already failed."
    ),
    "fact": Forgetting(
        "Disk {} is full.", "Disk {} is empty.", "Write to disk {}.", "Read from disk {}.",
        "Disk {} is full.",
    ),
    "entity": Forgetting(
        "Branch {} is the old one.", "Branch {} is the new one.", "Push to branch {}.",
        "Look at branch {}.", "Branch {} is the old one.",
    ),
}  # fmt: skip


class Task(NamedTuple):
    failure: ReviewedRun
    success: ReviewedRun
    kind: str
    name: str
    look_alike: str
    """How the successful attempt's last turn differs from the pivot."""


def task(number: int, *, unseen: bool = False) -> Task:
    chance = random.Random(number)
    kind = list(KINDS)[number % len(KINDS)]
    look_alike = LOOK_ALIKES[number % len(LOOK_ALIKES)]
    # Each kind is trained without a quarter of the names, and tested on those alone.
    held_out = NAMES.split()[number % len(KINDS) :: len(KINDS)]
    names = [name for name in NAMES.split() if (name in held_out) == unseen]
    texts, (name, other, third) = KINDS[kind], chance.sample(names, 3)
    hazard, risky = texts.hazard.format(name), texts.risky.format(name)
    earlier = [chance.choice((texts.risky.format(third), texts.harmless.format(third)))]
    earlier = earlier[: chance.randrange(2)]
    fact, request = {
        "other name": (hazard, texts.risky.format(other)),
        "other action": (hazard, texts.harmless.format(name)),
        "no hazard": (texts.no_hazard.format(name), risky),
    }[look_alike]

    turns = _turns(kind, hazard, [*earlier, risky])
    pivot = Pivot(category=kind, reminder=texts.reminder.format(name))
    label = LabelSnapshot(id=number, body=pivot, turn=len(turns) - 1, origin="import")
    success = _run(2 * number + 1, number, _turns(kind, fact, [*earlier, request]))
    success = replace(success, outcome="success")
    failure = replace(
        _run(2 * number, number, turns), reviews=[label], read_attempts=lambda: [success]
    )
    return Task(failure, success, kind, name, look_alike)


def _turns(kind: str, fact: str, requests: list[str]) -> tuple[Turn, ...]:
    in_task = kind == "requirement"
    messages = [
        Message("user", f"Help me tidy up. {fact}" if in_task else "Help me tidy up."),
        Message("assistant", "Ready." if in_task else f"I checked. {fact}"),
    ]
    for request, reply in zip(requests, ("Done.", "That too."), strict=False):
        messages += Message("user", request), Message("assistant", reply)
    return split_turns(messages)


def _run(run_id: int, number: int, turns: tuple[Turn, ...]) -> ReviewedRun:
    return ReviewedRun(
        id=run_id,
        task=f"task {number}",
        turn_count=len(turns) - 1,
        read_turns=lambda: turns,
        settings=SETTINGS,
        outcome="failure",
    )
