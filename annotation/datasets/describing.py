"""From a dataset's counts to its manifest, with what a user should be warned of."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from annotation.datasets.counts import DatasetCounts
from annotation.datasets.examples import DRAFT, UNGROUNDED
from annotation.datasets.manifest import Manifest
from annotation.datasets.merge import MERGE_RULE
from annotation.datasets.recipe import Recipe
from annotation.datasets.split import SPLITS, split_rule
from annotation.datasets.trainers import TRAINERS

LOPSIDED = 3


class Provenance(NamedTuple):
    project: str
    synthetic: bool = False
    blind_items: int = 0
    """On how many items the person who exports may not yet see other people's labels."""


def manifest_of(
    provenance: Provenance, recipe: Recipe, tally: DatasetCounts, *, complete: bool = True
) -> Manifest:
    """A tally that is not `complete` cannot tell whether a split will stay empty."""
    trainer = TRAINERS.get(recipe.format)
    splits = {split: tally.rows[split] for split in SPLITS if tally.rows[split]}
    warnings = list(_empty_splits(recipe, tally)) if splits and complete else []
    warnings += _warnings(recipe, tally) if splits else ()
    if provenance.blind_items:
        warnings.append(
            "Other people's labels are missing on the items that the person who exported had "
            f"still to review blind ({provenance.blind_items:,})."
        )
    return Manifest(
        project=provenance.project,
        synthetic=provenance.synthetic,
        recipe=recipe,
        rows=tally.rows.total(),
        splits={split: tally.rows[split] for split in SPLITS} if trainer else {},
        tasks={split: len(tally.tasks[split]) for split in SPLITS} if trainer else {},
        calls=_largest_first(tally.calls),
        authors=_largest_first(tally.authors),
        flags=_largest_first(tally.flags),
        undesirable=tally.undesirable,
        dropped=_largest_first(tally.dropped),
        scrubbed=tally.scrubbed,
        lengths=dict(sorted(tally.lengths.items())),
        longest_row_tokens=tally.longest.row,
        max_length=tally.limits.row if trainer else 0,
        command=trainer.command(recipe, tally.limits, splits) if trainer else "",
        warnings=tuple(warnings),
        merge_rule=MERGE_RULE if trainer else "Nothing is merged: each label is a row.",
        split_rule=split_rule(recipe.validation_share),
        runs=tuple(sorted(tally.runs)),
        label_versions={label.id: label.version for label in sorted(tally.labels)},
    )


def _largest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted((+counts).items(), key=lambda item: (-item[1], item[0])))


def _empty_splits(recipe: Recipe, tally: DatasetCounts) -> Iterator[str]:
    if not tally.rows["train"]:
        yield (
            "The train file is empty: every one of these tasks falls in validation. Add tasks, or "
            "set the validation share to 0."
        )
    if not tally.rows["validation"] and recipe.validation_share:
        yield "The validation file is empty: none of these tasks falls in it. Add tasks to get one."


def _warnings(recipe: Recipe, tally: DatasetCounts) -> Iterator[str]:
    if flagged := tally.flags[UNGROUNDED]:
        yield (
            f"In {flagged:,} of {tally.rows.total():,} rows the target may rest on something that "
            "is not in the prompt, which teaches invention. They are flagged, and are here only "
            "because the recipe keeps ungrounded rows."
        )
    if drafts := tally.flags[DRAFT]:
        yield f"{drafts:,} rows come from a model's drafts that nobody accepted. They are flagged."
    reminders, silences = tally.calls["reminder"], tally.calls["silence"]
    if recipe.kind != "oat" and reminders > LOPSIDED * silences:
        yield (
            f"Reminders outnumber silences by {reminders:,} to {silences:,}, so a model may learn "
            "to speak at every turn. Each reminder that is judged unneeded adds a silence"
            + ("." if recipe.kind == "dpo" else ", and successful attempts give more.")
        )
    if recipe.kind == "kto" and tally.undesirable in (0, tally.rows.total()):
        yield "All rows have the same label. KTO needs both good and bad replies."
    if recipe.rows != "memory" and recipe.tool_calls == "native" and recipe.format == "trl":
        yield (
            "Some chat templates, such as SmolLM2's, Gemma 3's and Phi-3's, drop tool calls "
            "without a word. For those models, write the calls as text."
        )
