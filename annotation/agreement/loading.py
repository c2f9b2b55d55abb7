"""Reading opinions from stored labels.

Submitting an item shows a reviewer what the others said. Whatever they change after that is no
longer independent, so it counts in exports and not in agreement. A review that was undone is no
opinion, and neither is a draft that somebody accepted.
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
    *("author", "from_suggestion", "drafted_by", "version", "created_at", "updated_at"),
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
    in_view = _made_with_a_draft_in_view(project, rows)
    opinions = Opinions()
    for row in rows:
        body, speaker = earlier.get(row.pk, row.body), Speaker(row.origin, row.credit)
        was_own_then = row.pk in earlier and row.pk not in in_view
        if body is None or (row.drafted_by and not was_own_then):
            continue
        if row.kind == Rating.kind:
            opinions.add_rating(row.event, speaker, tuple(body[name] for name in CRITERIA))
        else:
            category = body.get("category", "")
            verdict = PivotOpinion(row.turn, category, row.from_suggestion, row.pk in in_view)
            opinions.add_verdict(row.run, row.run__turn_count, speaker, verdict)
    return opinions


def _made_with_a_draft_in_view(project: Project, rows: Sequence[Any]) -> set[int]:
    """People's verdicts that came after a run's first draft, unless a queue hid it."""
    verdicts = [row for row in rows if row.kind != Rating.kind]
    drafted = {row.run: row.created_at for row in reversed(verdicts) if row.origin == "model"}
    if not drafted:
        return set()
    claims = Claim.objects.filter(item__queue__project=project, item__event=None)
    since = claims.exclude(first_submitted_at=None).order_by("-item__queue__created_at")
    columns = ("user", "item__run", "item__queue__created_at")
    blind = {(user, run): time for user, run, time in since.values_list(*columns)}
    in_view = set()
    for row in verdicts:
        if row.origin == "person" and row.run in drafted:
            # An import keeps when a label was made, and not when it was changed.
            written = row.created_at if row.version == 1 else row.updated_at
            queued = blind.get((row.author, row.run))
            was_blind = queued and not drafted[row.run] <= row.created_at < queued
            if written >= drafted[row.run] and not was_blind:
                in_view.add(row.pk)
    return in_view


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
