"""Giving stored runs today's reading of their logs, without harming the work done on them."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db import transaction
from django.db.models import ForeignObjectRel

from annotation.labels.carrying import Readings, move_labels
from annotation.labels.saving import lock_labels
from annotation.models import Item, Label, StoredClues
from memory.engines.extractive import ExtractiveEngine
from memory.files.results import Found, Rejected, Result
from memory.formats import Mapping, read_sources
from memory.progress import Progress
from memory.store.id_lists import as_subquery
from memory.store.images import without_image_data
from memory.store.matching import Incoming
from memory.store.models import Project, Run, SourceFile, StoredEvent
from memory.store.originals import as_source
from memory.store.rewriting import reread_run, succeed_run
from memory.store.saving import Saved
from memory.store.turns import load_turns
from memory.text.prose import counted
from memory.text.storable import storable
from memory.transcript import Turn

WORKED_ON = "It is now read differently, and has been worked on, so it was left as it is."
IN_A_QUEUE = (
    "It is now read differently, but some work on it cannot follow, and it is in an open queue. "
    "Close the queue, then read it again."
)
ONLY_A_PART = "This reading has less text than the stored run, which was left as it is."
LACKS_IMAGES = "Its images lay in other files. For today's reading, import its whole folder again."
NO_LONGER_A_RUN = "Today's reading has no such run. It stays, marked as an earlier reading."


class Rereading(NamedTuple):
    run: Run
    """The one that has today's reading if that `was_taken`, and otherwise the stored one."""
    was_taken: bool
    note: str


def read_originals(
    project: Project, ids: list[int], mappings: list[Mapping], progress: Progress
) -> Iterator[Result]:
    """Each among the other kept files that its runs were read from."""
    for done, pk in enumerate(ids):
        # Reading one may have shown another to be its beginning, which was then deleted.
        if original := project.source_files.filter(pk=pk).first():
            progress(done, len(ids), original.name)
            parts = SourceFile.objects.filter(also_holds__source_file=original).exclude(pk=pk)
            among = [as_source(part) for part in parts.distinct().order_by("pk")]
            yield from read_sources([as_source(original)], mappings=mappings, among=among)


def originals_of(project: Project, run_ids: list[int] | None = None) -> list[int]:
    runs = project.runs if run_ids is None else project.runs.filter(pk__in=as_subquery(run_ids))
    kept = runs.exclude(source_file=None).values_list("source_file", flat=True)
    return sorted(set(kept))


def left_behind(
    project: Project, ids: list[int], found: list[int], refused: list[Rejected]
) -> list[Run]:
    """The runs that today's readers make nothing of, in files that they read without a fault."""
    read = project.source_files.filter(pk__in=as_subquery(ids), runs__in=as_subquery(found))
    faulty = {name for one in refused for name in _names_around(storable(one.file))}
    sound = [pk for pk, name in read.values_list("pk", "name").distinct() if name not in faulty]
    runs = project.runs.filter(source_file__in=as_subquery(sound))
    return list(runs.exclude(pk__in=as_subquery(found)))


def _names_around(file: str) -> list[str]:
    parts = file.split("/")
    return ["/".join(parts[: length + 1]) for length in range(len(parts))]


def differs(found: Found, saved: Saved, *, closely: bool) -> bool:
    """Looked at `closely`, the same text may differ too: in which results are errors, say."""
    if saved.reads_differently or not closely or saved.status != "duplicate" or saved.is_part:
        return saved.reads_differently
    log = found.transcript
    turns = [Turn(turn.number, tuple(without_image_data(turn.messages))) for turn in log.turns]
    is_own = (saved.run.source_line, saved.run.format) == (found.line, log.format)
    return is_own and (log.incomplete, turns) != (saved.run.incomplete, load_turns(saved.run))


def take_reading(run: Run, found: Found, *, may_move_work: bool) -> Rereading:
    """The run keeps its id, unless some work on it has no sure place in the new reading."""
    incoming = Incoming(found.transcript, storable(found.file), found.line)
    with transaction.atomic():
        lock_labels(run)
        run.refresh_from_db()
        if run.fingerprint == incoming.fingerprints[-1]:
            reread_run(run, incoming)
            return Rereading(run, True, "Its text is the same, and its details were corrected.")
        return _take_other_text(run, incoming, may_move_work)


def _take_other_text(run: Run, incoming: Incoming, may_move_work: bool) -> Rereading:
    readings = Readings(load_turns(run), [new.turn for new in incoming.turns])
    labels = list(Label.objects.filter(run=run))
    has_work = _has_memory_work(run) or (not readings.keep_numbers and _has_other_work(run))
    if readings.lose_images:
        return Rereading(run, False, LACKS_IMAGES)
    if not may_move_work and (readings.lose_text or labels or has_work):
        return Rereading(run, False, ONLY_A_PART if readings.lose_text else WORKED_ON)

    moves = [move for label in labels if (move := readings.move_of(label))]
    standing = sum(label.body is not None for label in labels)
    carried = sum(move.label.body is not None for move in moves)
    note = f"It had {counted(run.turn_count, 'turn')}, and has {len(incoming.turns) - 1:,}."
    note += f" {counted(carried, 'label')} carried over." if carried else ""
    if len(moves) == len(labels) and not (has_work or readings.lose_text):
        reread_run(run, incoming)
        move_labels(moves, run)
        StoredClues.objects.filter(run=run).delete()
        return Rereading(run, True, note)
    # Labels are hidden from a queue's reviewers only on the queue's own runs.
    if Item.objects.filter(run=run, queue__closed=False).exists():
        return Rereading(run, False, IN_A_QUEUE)
    new = succeed_run(run, incoming)
    move_labels(moves, new)
    left = counted(standing - carried, "label") if standing > carried else "what was made from it"
    return Rereading(new, True, f"{note} The earlier reading stays as run {run.pk}, with {left}.")


def _has_memory_work(run: Run) -> bool:
    """Replays that cost money, and events that somebody asked for or is to review."""
    return (
        run.replays.filter(origin="replayed").exclude(engine=ExtractiveEngine.name).exists()
        or StoredEvent.objects.filter(replay__run=run, origin="asked").exists()
        or Item.objects.filter(run=run).exclude(event=None).exists()
    )


def _has_other_work(run: Run) -> bool:
    """Any feature's rows about the run, such as answers, since they may cite its turns."""
    for field in Run._meta.get_fields(include_hidden=True):
        model = field.related_model
        if not (isinstance(field, ForeignObjectRel) and isinstance(model, type)):
            continue
        is_handled = model._meta.app_label == "store" or model in (Label, Item, StoredClues)
        if not is_handled and model._base_manager.filter(**{field.field.name: run}).exists():
            return True
    return False
