"""Saving transcripts as runs: a log is a new run, continues a stored one, or is a duplicate."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from django.db import transaction
from msgspec.structs import replace

from memory.store import identity
from memory.store.context import refresh_context
from memory.store.grades import store_first_reasons
from memory.store.matching import ID_LENGTH, Ids, Incoming, KnownRuns, Match
from memory.store.metadata import index_metadata, measures
from memory.store.models import Fingerprint, OutcomeChange, Project, Run, RunDetails
from memory.store.outcome_history import is_old_download, store_history
from memory.store.outcomes import GRADE_DETAILS, Regrading, grade_fields, take_grade
from memory.store.replays import append_events, events_of, recorded_replay
from memory.store.turns import TOTALS, count_turns, insert_turns_of, load_turns, replace_ending
from memory.transcript import Transcript

REQUEST_LENGTH = 240


class Saved(NamedTuple):
    run: Run
    status: Literal["imported", "extended", "duplicate"]
    regrading: Regrading = "same"
    was_mended: bool = False
    """A duplicate gave the run what it lacked: its images, or the end of its file."""
    is_part: bool = False
    """The log is an earlier stage of the run."""
    reads_differently: bool = False
    """The run came from this very record, of which an earlier reader made other messages."""


def save_run(project: Project, transcript: Transcript) -> Saved:
    return save_runs(project, [Incoming(transcript)])[0]


@transaction.atomic
def save_runs(project: Project, logs: Sequence[Incoming]) -> list[Saved]:
    """Save all of them or none. Give few at a time: SQLite has one writer."""
    # Two imports of one file must not both find that it is new.
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    known = KnownRuns(project, logs)
    saved = []
    unsaved: list[tuple[Run, Incoming]] = []
    their_marks: set[str | Ids] = set()

    def insert_unsaved() -> None:
        _insert(project, unsaved)
        for run, log in unsaved:
            known.add(run, log)
        unsaved.clear()
        their_marks.clear()

    for log in logs:
        session = [log.ids] if log.transcript.source_id else []
        # New runs are inserted together, unless this log may be one of them.
        if not their_marks.isdisjoint([*log.fingerprints, *session]):
            insert_unsaved()
        if match := known.match(log):
            saved.append(_update(match, log))
            if not saved[-1].is_part:
                known.add(match.run, log)
        else:
            unsaved.append((_new_run(project, log), log))
            their_marks.update([log.fingerprints[-1], *session])
            saved.append(Saved(unsaved[-1][0], "imported"))
    insert_unsaved()
    return saved


def insert_run(project: Project, incoming: Incoming) -> Run:
    """As a new run, whatever it may match."""
    run = _new_run(project, incoming)
    _insert(project, [(run, incoming)])
    return run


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
        **measures(transcript),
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
    index_metadata([(run, incoming.transcript.metadata) for run, incoming in new])
    store_history([(run, one) for run, log in new for one in log.transcript.outcome_history])
    store_first_reasons([(run, incoming.transcript) for run, incoming in new])
    _link_families(project, runs)
    # Last, since SQLite writes out a small piece of the search index at each other statement.
    insert_turns_of([(run, turn) for run, incoming in new for turn in incoming.turns])


def _update(match: Match, incoming: Incoming) -> Saved:
    run, log = match.run, incoming.transcript
    if match.kind == "shorter":
        return Saved(run, "duplicate", is_part=True)
    grew = match.kind == "longer"
    # The same text can bring images, or the end of a file that was half written.
    was_mended = match.kind == "same" and (
        run.fingerprint != incoming.fingerprints[-1] or bool(run.incomplete and not log.incomplete)
    )
    if grew or was_mended:
        _take_turns(run, incoming)
    if match.kind != "reread":
        refresh_context(run, log)
    _fill_gaps(run, log)
    take_details(run, log, replacing=grew or was_mended)
    regrading: Regrading = "same"
    if (grew or was_mended or _has_other_grade(run, log)) and not _is_outdated(run, incoming):
        regrading = take_grade(run, log, incoming.source_name, grew=grew or was_mended)
    status: Literal["extended", "duplicate"] = "extended" if grew else "duplicate"
    return Saved(run, status, regrading, was_mended, reads_differently=match.kind == "reread")


def _is_outdated(run: Run, incoming: Incoming) -> bool:
    """Whether the log's grade is known to be older than the run's."""
    if incoming.neighbours.is_kept:
        by_files = run.outcome_changes.exclude(OutcomeChange.BY_A_PERSON)
        if run.details.values.score_changes or by_files.exclude(before="unknown").exists():
            return True
    return is_old_download(run, incoming.transcript)


def _has_other_grade(run: Run, log: Transcript) -> bool:
    """Most duplicates have nothing new, and this spares them several queries."""
    stored = run.reported_outcome, run.outcome_inferred, run.reward, run.scores, run.invalid
    return stored != (
        log.outcome,
        log.outcome_inferred,
        log.reward,
        log.scores,
        log.invalid,
    ) or any(getattr(run.details.values, name) != getattr(log, name) for name in GRADE_DETAILS)


def _take_turns(run: Run, incoming: Incoming) -> None:
    log = incoming.transcript
    run.refresh_from_db(fields=TOTALS, from_queryset=Run.objects.select_for_update())
    lacks_images = run.fingerprint in set(incoming.text_fingerprints) - set(incoming.fingerprints)
    first = 0 if lacks_images else run.turn_count
    replace_ending(run, load_turns(run, first), incoming.turns[first:])
    if run.fingerprint != incoming.fingerprints[-1]:
        run.fingerprint = incoming.fingerprints[-1]
        Fingerprint.objects.create(project_id=run.project_id, digest=run.fingerprint, run=run)
    run.findings_cover, run.incomplete = 0, log.incomplete
    run.request = run.request or short_request(log)
    run.save(update_fields=["fingerprint", "findings_cover", "incomplete", "request"])
    if log.events:
        replay = recorded_replay(run)
        events = set(events_of(replay))
        append_events(replay, [event for event in log.events if event not in events])


def _fill_gaps(run: Run, log: Transcript) -> None:
    if log.task_id and not run.task_id:
        # The task key stays, so that the run keeps its side of every dataset's split.
        run.task_id, run.attempt, run.benchmark = log.task_id, log.attempt, log.benchmark
        run.save(update_fields=["task_id", "attempt", "benchmark"])
    if log.parent_source_id and not run.parent_source_id:
        run.parent_source_id = log.parent_source_id[-ID_LENGTH:]
        run.parent_call_id = log.parent_call_id
        run.save(update_fields=["parent_source_id", "parent_call_id"])
        _link_families(run.project, [run])
    if names := [
        name for name in ("agent", "model") if getattr(log, name) and not getattr(run, name)
    ]:
        for name in names:
            setattr(run, name, getattr(log, name))
        run.save(update_fields=names)


def take_details(run: Run, log: Transcript, *, replacing: bool) -> None:
    """A log that is `replacing` the run's turns is newer. Any other only adds what is missing."""
    stored = run.details.values
    if replacing:
        graded = {name: getattr(stored, name) for name in GRADE_DETAILS}
        values = replace(_details(log), **graded, metadata=stored.metadata | log.metadata)
    else:
        values = replace(stored, metadata=log.metadata | stored.metadata)
    if values != stored:
        run.details.values = values
        run.details.save()
        run.metadata_values.all().delete()
        index_metadata([(run, values.metadata)])
    measured = {
        name: amount
        for name, amount in measures(log).items()
        if amount is not None and (replacing or getattr(run, name) is None)
    }
    for name, amount in measured.items():
        setattr(run, name, amount)
    run.save(update_fields=list(measured))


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
