"""Reading opinions from stored labels.

Submitting an item shows a reviewer what the others said. Whatever they change after that is no
longer independent, so it counts in exports and not in agreement. A review that was undone is no
opinion.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from annotation.agreement.opinions import Opinions, PivotOpinion, Speaker
from annotation.kinds import CRITERIA, NoPivot, Pivot, Rating
from annotation.models import Claim, Label, LabelVersion
from memory.store.models import Project

FIELDS = (
    *("pk", "run", "run__turn_count", "event", "turn", "kind", "body", "origin", "credit"),
    *("author", "from_suggestion", "created_at", "updated_at"),
)

ReviewKey = tuple[int, int, int | None]
"""The ids of a reviewer, a run, and the recall if it was one."""


def opinions_in(project: Project, labels: QuerySet[Label]) -> Opinions:
    """`labels` have passed the access check, withdrawn ones too. Final labels are left out."""
    wanted = labels.filter(project=project, kind__in=(Pivot.kind, NoPivot.kind, Rating.kind))
    rows = list(wanted.filter(final=False).order_by("pk").values_list(*FIELDS, named=True))
    submitted, undone = _reviews(project)
    rows = [row for row in rows if (row.author, row.run, row.event) not in undone]
    earlier = _bodies_at(_changed_after_seeing(submitted, rows))
    opinions = Opinions()
    for row in rows:
        body, speaker = earlier.get(row.pk, row.body), Speaker(row.origin, row.credit)
        if body is None:
            continue
        if row.kind == Rating.kind:
            opinions.add_rating(row.event, speaker, tuple(body[name] for name in CRITERIA))
        else:
            verdict = PivotOpinion(row.turn, body.get("category", ""), row.from_suggestion)
            opinions.add_verdict(row.run, row.run__turn_count, speaker, verdict)
    return opinions


def _reviews(project: Project) -> tuple[dict[ReviewKey, datetime], set[ReviewKey]]:
    """When each review was first submitted, and which of them count in no queue now."""
    claims = Claim.objects.filter(item__queue__project=project).order_by("first_submitted_at")
    columns = ("user", "item__run", "item__event", "first_submitted_at", "state")
    submitted: dict[ReviewKey, datetime] = {}
    counting = set()
    for user, run, event, time, state in claims.values_list(*columns):
        if time:
            submitted[user, run, event] = time
        if state == Claim.State.SUBMITTED:
            counting.add((user, run, event))
    return submitted, submitted.keys() - counting


def _changed_after_seeing(
    submitted: Mapping[ReviewKey, datetime], rows: Sequence[Any]
) -> dict[int, datetime]:
    """For each such label, the time from which its author could see somebody else's."""
    on_item = defaultdict(list)
    for row in rows:
        on_item[row.run, row.event].append(row)
    changed = {}
    for row in rows:
        if submitted_at := submitted.get((row.author, row.run, row.event)):
            others = [o.created_at for o in on_item[row.run, row.event] if o.author != row.author]
            if others and row.updated_at > (seen_at := max(submitted_at, min(others))):
                changed[row.pk] = seen_at
    return changed


def _bodies_at(times: dict[int, datetime]) -> dict[int, dict[str, Any] | None]:
    bodies: dict[int, dict[str, Any] | None] = dict.fromkeys(times)
    for version in LabelVersion.objects.filter(label__in=times).order_by("number"):
        if version.created_at <= times[version.label_id]:
            bodies[version.label_id] = version.body
    return bodies
