"""Saving transcripts as runs: a log is a new run, continues a stored one, or is a duplicate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from django.db import transaction
from msgspec.structs import replace

from memory.store import identity
from memory.store.context import refresh_context
from memory.store.grades import store_first_reasons
from memory.store.matching import ID_LENGTH, KnownRuns
from memory.store.models import Fingerprint, Project, Run, RunDetails
from memory.store.outcomes import GRADE_DETAILS, grade_fields, take_grade
from memory.store.replays import append_events, events_of, recorded_replay
from memory.store.turns import (
    TOTALS,
    NewTurn,
    count_turns,
    insert_turns_of,
    load_turns,
    replace_ending,
)
from memory.transcript import Transcript, Turn

REQUEST_LENGTH = 240


class Saved(NamedTuple):
    run: Run
    status: Literal["imported", "extended", "duplicate"]


@dataclass(slots=True)
class Incoming:
    """A transcript that is ready to save. Making one does the slow work, outside a transaction."""

    transcript: Transcript
    source_name: str = ""
    source_line: int | None = None
    fingerprints: Sequence[str] = ()
    turns: Sequence[NewTurn] = ()

    def __post_init__(self) -> None:
        self.fingerprints = identity.fingerprints(self.transcript)
        self.turns = [NewTurn(turn) for turn in self.transcript.turns or [Turn(0, ())]]


def save_run(project: Project, transcript: Transcript) -> Saved:
    return save_runs(project, [Incoming(transcript)])[0]


@transaction.atomic
def save_runs(project: Project, batch: Sequence[Incoming]) -> list[Saved]:
    """Save a batch whole or not at all. Keep batches small: SQLite has one writer at a time."""
    # Two imports of one file must not both find that it is new.
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    known = KnownRuns(project, [(one.transcript, one.fingerprints) for one in batch])
    saved = []
    unsaved: dict[str, tuple[Run, Incoming]] = {}
    for incoming in batch:
        # New runs are inserted together, unless this log repeats or continues one of them.
        if not unsaved.keys().isdisjoint(incoming.fingerprints):
            _insert(project, list(unsaved.values()))
            unsaved.clear()
        if run := known.same_as(incoming.fingerprints):
            _fill_gaps(run, incoming)
            saved.append(Saved(run, "duplicate"))
        elif run := known.continued_by(incoming.transcript, incoming.fingerprints):
            saved.append(Saved(_extend(run, incoming), "extended"))
        else:
            run = _new_run(project, incoming)
            unsaved[run.fingerprint] = run, incoming
            saved.append(Saved(run, "imported"))
        known.add(run)
    _insert(project, list(unsaved.values()))
    return saved


def short_request(transcript: Transcript) -> str:
    request = identity.opening_request(transcript)[: REQUEST_LENGTH * 4]
    return " ".join(request.split())[:REQUEST_LENGTH]


def _new_run(project: Project, incoming: Incoming) -> Run:
    transcript = incoming.transcript
    run = Run(
        project=project,
        fingerprint=incoming.fingerprints[-1],
        format=transcript.format,
        task_id=transcript.task_id,
        attempt=transcript.attempt,
        benchmark=transcript.benchmark,
        task_key=identity.task_key(transcript),
        request=short_request(transcript),
        agent=transcript.agent,
        model=transcript.model,
        incomplete=transcript.incomplete,
        started_at=transcript.started_at,
        source_id=transcript.source_id[-ID_LENGTH:],
        parent_source_id=transcript.parent_source_id[-ID_LENGTH:],
        parent_call_id=transcript.parent_call_id,
        source_name=incoming.source_name,
        source_line=incoming.source_line,
        **grade_fields(project, transcript),
    )
    count_turns(run, incoming.turns)
    return run


def _insert(project: Project, new: Sequence[tuple[Run, Incoming]]) -> None:
    runs = Run.objects.bulk_create(run for run, _ in new)
    RunDetails.objects.bulk_create(
        RunDetails(run=run, values=_details(incoming.transcript)) for run, incoming in new
    )
    Fingerprint.objects.bulk_create(
        Fingerprint(project_id=project.pk, digest=run.fingerprint, run_id=run.pk) for run in runs
    )
    for run, incoming in new:
        if incoming.transcript.events:
            append_events(recorded_replay(run), incoming.transcript.events)
    store_first_reasons([(run, incoming.transcript) for run, incoming in new])
    _link_families(project, runs)
    # Last, since SQLite writes out a small piece of the search index at each other statement.
    insert_turns_of([(run, turn) for run, incoming in new for turn in incoming.turns])


def _extend(run: Run, incoming: Incoming) -> Run:
    transcript = incoming.transcript
    run.refresh_from_db(fields=TOTALS, from_queryset=Run.objects.select_for_update())
    replace_ending(run, load_turns(run, run.turn_count), incoming.turns[run.turn_count :])
    run.fingerprint, run.findings_cover = incoming.fingerprints[-1], 0
    run.incomplete = transcript.incomplete
    run.save(update_fields=["fingerprint", "findings_cover", "incomplete"])
    details = RunDetails.objects.filter(run=run)
    stored_details = details.get().values
    graded = {name: getattr(stored_details, name) for name in GRADE_DETAILS}
    details.update(values=replace(_details(transcript), **graded))
    Fingerprint.objects.create(project_id=run.project_id, digest=run.fingerprint, run=run)
    if transcript.events:
        replay = recorded_replay(run)
        stored = set(events_of(replay))
        append_events(replay, [event for event in transcript.events if event not in stored])
    _fill_gaps(run, incoming, grew=True)
    return run


def _fill_gaps(run: Run, incoming: Incoming, *, grew: bool = False) -> None:
    """Take what the stored run lacks, such as a grade that came later. A person's word stands."""
    transcript = incoming.transcript
    refresh_context(run, transcript)
    if transcript.task_id and not run.task_id:
        # The task key stays, so that the run keeps its side of every dataset's split.
        run.task_id, run.attempt = transcript.task_id, transcript.attempt
        run.benchmark = transcript.benchmark
        run.save(update_fields=["task_id", "attempt", "benchmark"])
    if transcript.parent_source_id and not run.parent_source_id:
        run.parent_source_id = transcript.parent_source_id[-ID_LENGTH:]
        run.parent_call_id = transcript.parent_call_id
        run.save(update_fields=["parent_source_id", "parent_call_id"])
        _link_families(run.project, [run])
    take_grade(run, transcript, incoming.source_name, grew=grew)


def _link_families(project: Project, runs: Sequence[Run]) -> None:
    """Join each sub-agent to its parent, whichever of them came first."""
    for run in runs:
        if run.parent_source_id:
            earlier = project.runs.filter(source_id=run.parent_source_id, pk__lt=run.pk)
            run.parent = earlier.order_by("pk").last()
            run.save(update_fields=["parent"])
    if parents := {run.source_id: run for run in reversed(runs) if run.source_id}:
        children = project.runs.filter(parent_source_id__in=parents)
        for pk, wanted, parent_id in children.values_list("pk", "parent_source_id", "parent"):
            if parent_id is None and parents[wanted].pk != pk:
                Run.objects.filter(pk=pk).update(parent=parents[wanted])


def _details(transcript: Transcript) -> RunDetails.Values:
    names = RunDetails.Values.__struct_fields__
    return RunDetails.Values(**{name: getattr(transcript, name) for name in names})
