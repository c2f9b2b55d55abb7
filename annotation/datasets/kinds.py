"""The kinds of dataset, and which recipes make sense."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from annotation.datasets import acting, memory_rows, oat
from annotation.datasets.examples import Dropped, Example
from annotation.datasets.files import ROW_FILES
from annotation.datasets.recipe import Recipe
from annotation.datasets.trainers import TRAINERS
from memory.errors import Refused

Builder = Callable[[Any, Recipe], Iterator[Example | Dropped]]
LABELS = "labels"


class Kind(NamedTuple):
    title: str
    summary: str
    builders: dict[str, Builder]
    """By what the rows teach. A builder is called once for each run, or each tree."""
    needs: str
    """What to do when the dataset would be empty."""


KINDS = {
    "sft": Kind(
        "Supervised",
        "Each memory call's prompt, with the reply to learn.",
        {
            "memory": memory_rows.targets,
            "successful-runs": acting.successful_run,
            "corrected-actions": acting.corrected_actions,
        },
        "Write the reminder on a pivot, rate or correct a recall, or replay with a model.",
    ),
    "dpo": Kind(
        "Preference pairs",
        "One prompt, with a better and a worse reply.",
        {
            "memory": memory_rows.pairs,
            "corrected-actions": acting.corrected_actions,
            "sampled-actions": acting.sampled_actions,
        },
        "Correct a recall or a cue, judge a reminder, or write the reminder on a pivot.",
    ),
    "kto": Kind(
        "Judged replies",
        "Single replies, each marked good or bad.",
        {"memory": memory_rows.judged_replies, "corrected-actions": acting.corrected_actions},
        "Rate a recall, judge a cue or a reminder, or write the reminder on a pivot.",
    ),
    "rl": Kind(
        "Reinforcement",
        "Prompts at pivots, quiet turns and recalls, with references and a reward.",
        {"memory": memory_rows.targets},
        "Write the reminder on a pivot, or rate or correct a recall.",
    ),
    "oat": Kind(
        "OAT-GRPO trees",
        "Sibling recalls from rollouts, with their rewards and advantages.",
        {"memory": oat.examples},
        "Run an experiment that grows trees.",
    ),
    LABELS: Kind(
        "What reviewers said",
        "Every label as it stands, with its reviewer and origin.",
        {},
        "Open a run, and mark a pivot or rate a recall.",
    ),
}
AGENT_NEEDS = {
    "sampled-actions": "Test some pivots, with enough samples for the agent to be right and wrong.",
    "successful-runs": "Import runs that succeeded, or set their outcomes.",
    "corrected-actions": "Write the action that the agent should have taken at a pivot.",
}


def what_it_needs(recipe: Recipe) -> str:
    if recipe.rows == "memory" and recipe.needs_pivot_tests:
        return "Test more pivots, or take the untested ones too."
    return AGENT_NEEDS.get(recipe.rows, KINDS[recipe.kind].needs)


def formats_of(kind: str) -> list[str]:
    if kind == LABELS:
        return list(ROW_FILES)
    return [name for name, trainer in TRAINERS.items() if kind in trainer.shapes]


def checked(recipe: Recipe) -> Recipe:
    """The recipe with its format settled. Refuses a combination that no trainer would take."""
    if recipe.kind not in KINDS:
        raise Refused(f"There is no dataset kind {recipe.kind!r}. Use one of: {', '.join(KINDS)}.")
    formats = formats_of(recipe.kind)
    if not recipe.format or (recipe.kind == LABELS and recipe.format in TRAINERS):
        recipe = replace(recipe, format=formats[0])
    if recipe.format not in formats:
        trainer = TRAINERS.get(recipe.format)
        cause = f"{trainer.title} has no format" if trainer else f"{recipe.format!r} is no format"
        raise Refused(f"{cause} for {recipe.kind}. Use one of: {', '.join(formats)}.")
    if recipe.kind == LABELS:
        return recipe

    trainer, builders = TRAINERS[recipe.format], KINDS[recipe.kind].builders
    if recipe.rows not in builders:
        raise Refused(
            f"There are no {recipe.rows} rows for {recipe.kind}. Use one of: {', '.join(builders)}."
        )
    if why := trainer.cannot_teach.get(recipe.rows):
        raise Refused(f"{trainer.title} cannot take {recipe.rows}: {why}. Use another trainer.")
    if recipe.rows != "memory" and not trainer.native_tool_calls:
        return replace(recipe, tool_calls="text")
    return recipe
