"""Replacing a run's turns: a trace's start arrived late, or its log is now read differently."""

from django.db import transaction
from django.db.models import QuerySet
from msgspec.structs import replace

from memory.store import identity
from memory.store.grades import store_reasons
from memory.store.matching import Incoming
from memory.store.models import Fingerprint, Run, SourceFile
from memory.store.outcomes import GRADE_DETAILS, set_outcome
from memory.store.replays import append_events, recorded_replay
from memory.store.saving import insert_run, short_request, take_details
from memory.store.turns import load_turns, replace_ending

INHERITED = (
    *("task_id", "attempt", "benchmark", "task_key", "parent_id", "source_file_id", "source_name"),
    *("outcome", "reported_outcome", "outcome_inferred", "reward", "scores", "invalid"),
)
"""What a run may have from other files or from people, and so passes on to its new reading."""
EARLIER_READING = "This is an earlier reading of its log, which is now read differently."


@transaction.atomic
def rewrite_run(run: Run, incoming: Incoming) -> None:
    """Only for a run that nobody has worked on: its replays and findings are thrown away."""
    run.replays.all().delete()
    run.findings.all().delete()
    replace_ending(run, load_turns(run), incoming.turns)

    transcript = incoming.transcript
    run.fingerprint, run.findings_cover = incoming.fingerprints[-1], 0
    run.reasons_version = 0
    run.task_key = identity.task_key(transcript)
    run.request = short_request(transcript)
    run.save()
    Fingerprint.objects.get_or_create(project_id=run.project_id, digest=run.fingerprint, run=run)
    if transcript.events:
        append_events(recorded_replay(run), transcript.events)


@transaction.atomic
def reread_run(run: Run, incoming: Incoming) -> None:
    """Give the run today's reading of its log. Unless the text is the same, its replays go."""
    log, task_key = incoming.transcript, run.task_key
    if run.fingerprint == incoming.fingerprints[-1]:
        replace_ending(run, load_turns(run), incoming.turns)
    else:
        rewrite_run(run, incoming)
    # The task key stays, so that the run keeps its side of every dataset's split.
    run.task_key, run.format, run.incomplete = task_key, log.format, log.incomplete
    run.started_at = log.started_at
    run.findings_cover = run.reasons_version = 0
    run.save()
    take_details(run, log, replacing=True)


@transaction.atomic
def succeed_run(old: Run, incoming: Incoming) -> Run:
    """Store today's reading as a new run, which takes the old one's grade and place."""
    new = insert_run(old.project, incoming)
    for name in INHERITED:
        setattr(new, name, getattr(old, name))
    new.reasons_version = 0
    new.save()
    graded = {name: getattr(old.details.values, name) for name in GRADE_DETAILS}
    metadata = old.details.values.metadata
    new.details.values = replace(new.details.values, **graded)
    new.details.save()
    take_details(new, replace(incoming.transcript, metadata=metadata), replacing=False)
    for change in old.outcome_changes.order_by("pk"):
        change.pk, change.run = None, new
        change.save()
    new.batches.set(old.batches.all())
    old.children.update(parent=new)
    for original in SourceFile.objects.filter(also_holds=old):
        original.also_holds.add(new)
    retire_run(old, f"Today's is run {new.pk}.")
    return new


@transaction.atomic
def retire_run(run: Run, successor: str = "") -> None:
    """It stays for its labels' sake, but in no batch. Being incomplete, it is in no training data,
    and being invalid, it is not counted beside today's reading."""
    if run.source_file:
        run.source_file.also_holds.add(run)
    run.source_file, run.incomplete = None, f"{EARLIER_READING} {successor}".strip()
    run.invalid = EARLIER_READING
    run.save(update_fields=["source_file", "incomplete", "invalid"])
    if not set_outcome(run, "unknown", source="reading its log again"):
        store_reasons(run)
    run.batches.clear()


def without_earlier_readings(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.exclude(invalid=EARLIER_READING)
