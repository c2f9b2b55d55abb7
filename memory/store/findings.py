"""Keeping a run's findings, so that filters and totals need not work them out again."""

from collections.abc import Iterable, Sequence

from django.db import connection, transaction
from django.db.models import F, Q

from memory.events import AnyEvent
from memory.findings import Finding, find_all
from memory.store.context import recorded_events
from memory.store.models import Run, StoredEvent, StoredFinding
from memory.store.turns import load_turns
from memory.store.versions import version_of
from memory.transcript import Turn


def findings_version() -> int:
    return version_of("memory.findings", "memory.text")


def has_stale_findings() -> Q:
    """A condition on runs: they have grown, or a detector has changed."""
    return Q(findings_cover__lt=F("message_count")) | ~Q(findings_version=findings_version())


def are_findings_stored(run: Run) -> bool:
    return run.findings_cover >= run.message_count and run.findings_version == findings_version()


def findings_of(run: Run) -> list[Finding]:
    """The stored findings or, until a refresh has reached the run, the same worked out here."""
    if are_findings_stored(run):
        return list(run.findings.order_by("pk").values_list("finding", flat=True))
    return find_all(load_turns(run), recorded_events(run))


def store_findings(run: Run, turns: Sequence[Turn]) -> None:
    """Bring the stored findings up to date with `turns`, which are all of the run's."""
    if not are_findings_stored(run):
        _store({run: _find(run, turns, recorded_events(run))})


def refresh_findings(runs: Iterable[Run]) -> None:
    """The same for a few runs in one transaction. For a short run, queries cost the most."""
    behind = [run for run in runs if not are_findings_stored(run)]
    events = StoredEvent.objects.filter(replay__run__in=behind, origin="recorded")
    with_events = set(events.values_list("replay__run", flat=True).distinct())
    _store(
        {
            run: _find(run, load_turns(run), recorded_events(run) if run.pk in with_events else [])
            for run in behind
        }
    )


def _find(run: Run, turns: Sequence[Turn], events: Sequence[AnyEvent]) -> list[Finding]:
    findings = find_all(turns, events)
    run.findings_cover = sum(len(turn.messages) for turn in turns)
    run.findings_version = findings_version()
    return findings


def _store(found: dict[Run, list[Finding]]) -> None:
    """A run that has been deleted meanwhile, or has newer findings, is left alone."""
    if not found:
        return
    version = findings_version()
    with transaction.atomic(), connection.cursor() as cursor:
        updated = []
        for run in sorted(found, key=lambda run: run.pk):
            cursor.execute(
                "UPDATE store_run SET findings_cover = %s, findings_version = %s "
                "WHERE id = %s AND (findings_cover < %s OR findings_version <> %s)",
                [run.findings_cover, version, run.pk, run.findings_cover, version],
            )
            if cursor.rowcount:
                updated.append(run)
        StoredFinding.objects.filter(run__in=updated).delete()
        StoredFinding.objects.bulk_create(
            StoredFinding(run=run, kind=finding.kind, finding=finding)
            for run in updated
            for finding in found[run]
        )
