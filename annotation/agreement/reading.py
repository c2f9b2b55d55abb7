"""Reading opinions from stored labels.

Submitting an item shows a reviewer what the others said. Whatever they change after that is no
longer independent, so it counts in exports and not in agreement.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from annotation.agreement.opinions import Opinions, Speaker, Verdict
from annotation.kinds import CRITERIA, NoPivot, Pivot, Rating
from annotation.models import Claim, Label, LabelVersion
from memory.store.models import Project

FIELDS = (
    *("pk", "run", "run__turn_count", "event", "turn", "kind", "body", "origin", "credit"),
    *("author", "from_suggestion", "created_at", "updated_at"),
)


def opinions_in(project: Project, labels: QuerySet[Label]) -> Opinions:
    """`labels` come through the door, withdrawn ones included. Final labels are no opinions."""
    wanted = labels.filter(project=project, kind__in=(Pivot.kind, NoPivot.kind, Rating.kind))
    rows = list(wanted.filter(final=False).order_by("pk").values_list(*FIELDS, named=True))
    earlier = _bodies_at(_changed_after_seeing(project, rows))
    opinions = Opinions()
    for row in rows:
        body, speaker = earlier.get(row.pk, row.body), Speaker(row.origin, row.credit)
        if body is None:
            continue
        if row.kind == Rating.kind:
            opinions.add_rating(row.event, speaker, tuple(body[name] for name in CRITERIA))
        else:
            verdict = Verdict(row.turn, body.get("category", ""), row.from_suggestion)
            opinions.add_verdict(row.run, row.run__turn_count, speaker, verdict)
    return opinions


def _changed_after_seeing(project: Project, rows: Sequence[Any]) -> dict[int, datetime]:
    """For each such label, the time from which its author could see somebody else's."""
    claims = Claim.objects.filter(item__queue__project=project, state=Claim.State.SUBMITTED)
    times = claims.order_by("until").values_list("user", "item__run", "item__event", "until")
    submitted = {(user, run, event): time for user, run, event, time in times}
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
