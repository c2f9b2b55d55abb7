"""From runs to finished rows: filter, scrub, measure and format, one run at a time."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from annotation.datasets.counts import DatasetCounts, measure
from annotation.datasets.examples import UNGROUNDED, Dropped, Example
from annotation.datasets.kinds import KINDS, LABELS
from annotation.datasets.label_rows import label_rows
from annotation.datasets.material import ReviewedRun
from annotation.datasets.recipe import Recipe
from annotation.datasets.selection import why_not_run
from annotation.datasets.split import split_of
from annotation.datasets.trainers import TRAINERS
from annotation.datasets.trainers.base import Row, UnsupportedExample
from annotation.datasets.trainers.text import with_calls_as_text
from memory.progress import Progress, no_progress
from memory.scrubbing.scrubber import Scrubber
from memory.transcript import Message


class Material(Protocol):
    """What a kind's builder reads: a `ReviewedRun`, or for `oat` a tree."""

    def texts(self) -> Iterable[str]: ...


class Finished(NamedTuple):
    split: str
    row: Row
    example: Example | None = None


def rows_of(
    material: Material, recipe: Recipe, tally: DatasetCounts, progress: Progress = no_progress
) -> Iterator[Finished]:
    """The rows that one run gives. Whatever it keeps or leaves out is counted in `tally`.

    `progress` hears of every example, since a long run may give thousands and keep none.
    """
    scrubber = Scrubber(credentials=recipe.scrub_credentials, emails=recipe.scrub_emails)
    if isinstance(material, ReviewedRun):
        tally.labels.update(review.reference for review in material.reviews)
    if recipe.kind == LABELS:
        assert isinstance(material, ReviewedRun)
        yield from _label_rows(material, recipe, scrubber, tally)
    else:
        yield from _training_rows(material, recipe, scrubber, tally, progress)
    tally.scrubbed += scrubber.removed


def _label_rows(
    run: ReviewedRun, recipe: Recipe, scrubber: Scrubber, tally: DatasetCounts
) -> Iterator[Finished]:
    rows = list(label_rows(run, recipe))
    if rows:
        scrubber.search(run.texts())
        scrubber.search(value for row in rows for value in row.values() if isinstance(value, str))
    for row in rows:
        tally.add_label(run.id, row["kind"], row["origin"])
        yield Finished(LABELS, scrubber.clean(row))


def _training_rows(
    material: Material, recipe: Recipe, scrubber: Scrubber, tally: DatasetCounts, progress: Progress
) -> Iterator[Finished]:
    filtered = why_not_run(material, recipe) if isinstance(material, ReviewedRun) else ""
    seen: set[bytes] = set()
    searched: set[int] = set()
    for done, example in enumerate(KINDS[recipe.kind].builders[recipe.rows](material, recipe)):
        progress(done)
        if isinstance(example, Dropped):
            tally.dropped[example.reason] += example.count
            continue
        try:
            if filtered:
                raise UnsupportedExample(filtered)
            if id(origin := _origin(example, material)) not in searched:
                searched.add(id(origin))
                scrubber.search(origin.texts())
            _check_new(example, seen)
            yield _finish(_scrubbed(example, scrubber), recipe, tally)
        except UnsupportedExample as reason:
            tally.dropped[str(reason)] += 1


def _origin(example: Example, material: Material) -> Material:
    """A run may borrow a row from another attempt at its task."""
    if isinstance(material, ReviewedRun) and example.source.run != material.id:
        return next(other for other in material.attempts if other.id == example.source.run)
    return material


def _check_new(example: Example, seen: set[bytes]) -> None:
    content = (example.prompt, example.reply, example.rejected, example.desirable, example.columns)
    digest = blake2b(msgspec.json.encode(content), digest_size=16).digest()
    if digest in seen:
        raise UnsupportedExample("the run already gave the same row")
    seen.add(digest)


def _scrubbed(example: Example, scrubber: Scrubber) -> Example:
    if example.source.author not in ("agent", "extractive"):
        scrubber.search(message.text for message in example.reply + example.rejected)
    if scrubber.idle:
        return example

    def clean(messages: tuple[Message, ...]) -> tuple[Message, ...]:
        return msgspec.convert(scrubber.clean(msgspec.to_builtins(messages)), tuple[Message, ...])

    return replace(
        example,
        prompt=clean(example.prompt),
        reply=clean(example.reply),
        rejected=clean(example.rejected),
        tools=scrubber.clean(example.tools),
        source=replace(example.source, accepted_by=scrubber.clean(example.source.accepted_by)),
    )


def _finish(example: Example, recipe: Recipe, tally: DatasetCounts) -> Finished:
    trainer = TRAINERS[recipe.format]
    if recipe.grounded_only and UNGROUNDED in example.source.flags:
        raise UnsupportedExample("its evidence is not in its prompt")
    if recipe.rows != "memory" and recipe.tool_calls == "text":
        example = with_calls_as_text(example)
    messages = example.prompt + example.reply + example.rejected
    if any(isinstance(call.arguments, str) for m in messages for call in m.tool_calls):
        raise UnsupportedExample(
            "a tool call's arguments are not a JSON object: write the calls as text"
        )
    size = measure(example)
    if recipe.max_tokens and size.row > recipe.max_tokens:
        raise UnsupportedExample(f"longer than {recipe.max_tokens:,} tokens")
    split = split_of(example.source.task, recipe.validation_share)
    example = replace(example, split=split, index=tally.rows[split])
    row = trainer.shapes[recipe.kind](example)
    if trainer.extra_columns:
        row |= example.columns | example.source.columns()
    tally.add(example, size)
    return Finished(split, row, example)
