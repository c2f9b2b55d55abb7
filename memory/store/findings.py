"""Keeping a run's findings, so that filters and totals need not work them out again."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import F, Q

from memory.findings import Finding, find_all
from memory.store.context import recorded_events
from memory.store.models import Run, StoredFinding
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
    if are_findings_stored(run):
        return
    findings = find_all(turns, recorded_events(run))
    run.findings_cover = sum(len(turn.messages) for turn in turns)
    run.findings_version = findings_version()
    is_behind = Q(findings_cover__lt=run.findings_cover) | ~Q(findings_version=findings_version())
    with transaction.atomic():
        behind = Run.objects.filter(is_behind, pk=run.pk)
        if behind.update(findings_cover=run.findings_cover, findings_version=findings_version()):
            run.findings.all().delete()
            StoredFinding.objects.bulk_create(
                StoredFinding(run=run, kind=finding.kind, finding=finding) for finding in findings
            )
