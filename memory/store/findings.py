"""Keeping a run's findings, so that filters and totals need not work them out again."""

from collections.abc import Iterable, Sequence

from django.db import connection, transaction
from django.db.models import F, Q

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


class NewFindings:
    """Those of a few runs, stored at once. For a short run, queries cost the most."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self.behind = {run for run in runs if not are_findings_stored(run)}
        events = StoredEvent.objects.filter(replay__run__in=self.behind, origin="recorded")
        self._with_events = set(events.values_list("replay__run", flat=True).distinct())
        self._found: dict[Run, list[Finding]] = {}

    def find(self, run: Run, turns: Sequence[Turn]) -> None:
        """`turns` are all of the run's."""
        if run in self.behind:
            events = recorded_events(run) if run.pk in self._with_events else []
            self._found[run] = find_all(turns, events)
            run.findings_cover = sum(len(turn.messages) for turn in turns)
            run.findings_version = findings_version()

    def store(self) -> None:
        _store(self._found)


def store_findings(run: Run, turns: Sequence[Turn]) -> None:
    findings = NewFindings([run])
    findings.find(run, turns)
    findings.store()


def refresh_findings(runs: Iterable[Run]) -> None:
    findings = NewFindings(runs)
    for run in findings.behind:
        findings.find(run, load_turns(run))
    findings.store()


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
