"""What a recipe would give, from the code that builds it, without writing anything."""

import time
from contextlib import suppress
from itertools import starmap
from typing import NamedTuple

from django.contrib.auth.models import User
from msgspec.structs import replace

from annotation.datasets.counts import DatasetCounts
from annotation.datasets.describing import manifest_of
from annotation.datasets.examples import UNGROUNDED, LabelReference
from annotation.datasets.kinds import checked
from annotation.datasets.loading import load_runs
from annotation.datasets.manifest import Manifest
from annotation.datasets.material import LabelSnapshot
from annotation.datasets.outlook import Outlook, outlook
from annotation.datasets.recipe import Recipe
from annotation.datasets.rows import Finished, rows_of
from annotation.kinds import Pivot
from annotation.labels.access import labels_for
from memory.progress import Cancelled
from memory.scrubbing.credentials import scanner
from memory.store.models import Project, Run
from studio.datasets.materials import FIT_FOR_PREVIEW, materials_for, provenance

SECONDS = 2.0
GRACE_SECONDS = 1.0
"""For the run that is being read when the time is up."""
SAMPLES = 6


class Preview(NamedTuple):
    manifest: Manifest
    samples: list[Finished]
    read: int
    total: int | None
    unit: str
    complete: bool
    """False when time ran out or a run was too long. The counts are then of what was read."""


def preview(user: User, project: Project, recipe: Recipe) -> Preview:
    recipe, tally = checked(recipe), DatasetCounts()
    materials = materials_for(user, project, recipe, for_preview=True)
    scanner()  # Loaded first, so that the seconds it takes do not count against the deadline.
    deadline = time.monotonic() + SECONDS

    def check_time(done: int, total: int | None = None, note: str = "") -> None:
        if time.monotonic() > deadline + GRACE_SECONDS:
            raise Cancelled

    by_sort: dict[object, Finished] = {}
    read, complete = 0, False
    with suppress(Cancelled):
        for material in materials.items:
            for finished in rows_of(material, recipe, tally, check_time):
                by_sort.setdefault(_sort_of(finished), finished)
            read += 1
            if time.monotonic() > deadline and read != materials.total:
                raise Cancelled
        complete = not materials.too_long
    if not complete:
        tally.labels.update(starmap(LabelReference, materials.label_versions))
    samples = sorted(by_sort.values(), key=_has_no_label)[:SAMPLES]
    manifest = manifest_of(provenance(user, project, recipe), recipe, tally, complete=complete)
    return Preview(manifest, samples, read, materials.total, materials.unit, complete)


def pivot_outlook(user: User, run: Run, turn: int, pivot: Pivot) -> Outlook | None:
    """None for a run that is too long to read within a request."""
    if not Run.objects.filter(FIT_FOR_PREVIEW, pk=run.pk).exists():
        return None
    own = labels_for(user).filter(run=run, author=user, kind=Pivot.kind, turn=turn, final=False)
    stored = own.first()
    # The form has no field for the quote, which was saved when it was selected.
    if stored and isinstance(said := stored.says, Pivot):
        pivot = replace(
            pivot, quote=said.quote if said.evidence_turn == pivot.evidence_turn else None
        )
    [reviewed] = load_runs(user, run.project, Recipe(kind="sft"), [run.pk])
    return outlook(reviewed, LabelSnapshot(id=0, body=pivot, turn=turn))


def _sort_of(finished: Finished) -> object:
    """Samples show one row of each sort, not several that look alike."""
    if example := finished.example:
        source = example.source
        return source.call, source.author, example.desirable, UNGROUNDED in source.flags
    return finished.row["kind"], finished.row["origin"]


def _has_no_label(finished: Finished) -> bool:
    return bool(finished.example and not finished.example.source.labels)
