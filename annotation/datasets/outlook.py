"""Which rows a pivot will give and what it lacks, for the reviewer who is writing it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from annotation.datasets.curriculum import why_no_lesson
from annotation.datasets.grounding import Gap
from annotation.datasets.judging import turn_of
from annotation.datasets.material import LabelSnapshot, ReviewedRun
from annotation.datasets.pivot_lessons import PivotLessons
from annotation.datasets.recipe import Recipe
from annotation.datasets.replies import why_unfit
from annotation.datasets.selection import why_not_run
from annotation.datasets.silences import silences
from annotation.kinds import Pivot
from memory.text.prose import counted, listed, quoted

NAMES = {"bank": "bank update", "recall": "recall", "intervention": "reminder"}
WORDS_SHOWN = 5


class Outlook(NamedTuple):
    rows: list[str]
    """By name, under the default `sft` recipe."""
    entries: list[str]
    """What the bank is taught to keep."""
    missing: list[str]
    """A sentence for each thing that would give a further row."""

    @property
    def in_words(self) -> str:
        counts = Counter(self.rows).items()
        return ", ".join(counted(count, name) if count > 1 else name for name, count in counts)


def outlook(run: ReviewedRun, label: LabelSnapshot) -> Outlook:
    recipe = Recipe(kind="sft")
    if reason := why_not_run(run, recipe) or why_no_lesson(run, label, recipe):
        return Outlook([], [], [f"{reason.capitalize()}."])
    others = (one for one in run.reviews if (one.body.kind, one.turn) != (Pivot.kind, label.turn))
    taught = PivotLessons(replace(run, reviews=[*others, label]), [label])
    found = Outlook([], [e.text for e in taught.memory.saves], list(_unwritten(taught, label)))
    for lesson in (*taught.bank_updates(), *taught.recalls(), *taught.reminders()):
        [target], name = lesson.good, NAMES[lesson.stage]
        if reason := why_unfit(lesson, target.text):
            found.missing.append(f"No {name} row: {reason}.")
        elif target.gap and lesson.stage == "bank":
            found.missing.append(f"No bank row: memory reads only part of turn {lesson.turn - 1}.")
        elif target.gap:
            found.missing.append(_advice(target.gap, label))
        else:
            found.rows.append(name)
    found.rows.extend("silence" for _ in silences(taught, recipe, found.rows.count("reminder")))
    return found


def _unwritten(taught: PivotLessons, label: LabelSnapshot) -> Iterator[str]:
    pivot = label.body
    assert isinstance(pivot, Pivot)
    if not pivot.reminder.strip():
        yield "Write the reminder to teach when to speak."
    if taught.memory.excerpts or not taught.memory.has_bank:
        return
    if pivot.evidence_turn is None:
        yield "Mark the evidence to teach what to keep."
    elif pivot.evidence_turn >= turn_of(label):
        yield "The evidence must come before the pivot, or memory could not have known it."
    elif pivot.reminder.strip():
        yield f"Nothing in turn {pivot.evidence_turn} matches the reminder. Select the words there."


def _advice(gap: Gap, label: LabelSnapshot) -> str:
    words = listed([quoted(word, 40) for word in gap.missing[:WORDS_SHOWN]])
    lack = f"No reminder row: memory would not see {words}."
    evidence = getattr(label.body, "evidence_turn", None)
    if gap.turn is None:
        return f"{lack} Use the run's own words and values."
    if gap.turn >= turn_of(label):
        return f"{lack} The run shows that only at turn {gap.turn}, which is hindsight."
    if gap.turn == evidence:
        return f"{lack} Select it in turn {gap.turn}, as the evidence."
    if evidence is None:
        return f"{lack} Turn {gap.turn} has it: mark that as the evidence."
    return f"{lack} Turn {gap.turn} has it: add “[turn {gap.turn}]” to the reminder."
