"""What is known of each failure without reading its turns: its leading reason, and notes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.kinds import NoPivot
from annotation.labels.access import labels_for
from annotation.labels.categories import category_titles
from annotation.labels.pivots import is_rejected, standing_pivots
from memory.grades.grade import Reason, group_title
from memory.store.access import runs_for
from memory.store.grades import reasons_of, reasons_version
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Run, StoredReason

MOST_WORKED_OUT = 300
"""Of runs that no refresh has reached yet. Each takes a reading of the whole run."""
UNEXPLAINED = "No reason or note yet"
_CALL_TITLES = {
    "wrong_call": "Called {} with wrong arguments",
    "missing_call": "Did not make an expected call to {}",
    "unwanted_call": "Called {} when it should not have",
}
_TRUST = {"person": 0, "import": 1, "model": 2}


class FailureNote(NamedTuple):
    """A standing pivot, or a verdict that there is none."""

    run: int
    label: int
    version: int
    origin: str
    credit: str
    drafted_by: str
    final: bool
    turn: int | None
    body: dict[str, Any]

    @property
    def text(self) -> str:
        return self.body.get("note", "").strip()

    @property
    def speaker(self) -> str:
        if self.origin == "model":
            return f"Model {self.credit}, not confirmed"
        if self.origin == "import":
            return f"Imported, from {self.credit}"
        if self.drafted_by:
            return f"Model {self.drafted_by}, accepted by {self.credit}"
        return f"Reviewer {self.credit}"


class FailedRun(NamedTuple):
    run: int
    task: str
    """The task key."""
    reason: Reason | None
    notes: Sequence[FailureNote]
    """The most trusted first."""
    title: str
    """Of the cause that its reason alone, or else its pivot's category, would give it."""

    @property
    def note(self) -> FailureNote | None:
        return next((note for note in self.notes if note.text), None)

    @property
    def note_text(self) -> str:
        return note.text if (note := self.note) else ""

    @property
    def message(self) -> str:
        """The grader's own words, where the kind of reason says little."""
        if self.reason and self.reason.kind in ("failed_test", "wrong_answer"):
            return self.reason.detail.strip().partition("\n")[0]
        return ""

    @property
    def is_reviewed(self) -> bool:
        return any(note.origin == "person" for note in self.notes)


def key_of(title: str) -> str:
    return blake2b(title.encode(), digest_size=6).hexdigest()


def failed_runs(user: User, project: Project) -> QuerySet[Run]:
    return runs_for(user).filter(project=project, outcome="failure", invalid="")


def failures_of(user: User, project: Project) -> list[FailedRun]:
    """Oldest first, with the notes that `user` may read. Writes nothing."""
    runs = failed_runs(user, project)
    reasons, notes = _leading_reasons(runs), _notes(user, project)
    categories = category_titles(project)
    failures = []
    for run, task in runs.order_by("pk").values_list("pk", "task_key"):
        reason, its_notes = reasons.get(run), notes.get(run, [])
        if reason:
            title = _title(reason)
        else:
            keys = filter(None, (note.body.get("category") for note in its_notes))
            title = next((f"Category: {categories.get(key, key)}" for key in keys), UNEXPLAINED)
        failures.append(FailedRun(run, task, reason, its_notes, title))
    return failures


def _title(reason: Reason) -> str:
    if reason.kind in _CALL_TITLES:
        return _CALL_TITLES[reason.kind].format(reason.subject)
    if reason.kind == "failed_test" and reason.turn is not None:
        return "Failed tests that the agent had seen"
    if reason.kind == "failed_test":
        return "Failed tests that the agent never saw"
    return group_title(reason.group)


def _leading_reasons(runs: QuerySet[Run]) -> dict[int, Reason]:
    rows: dict[int, list[tuple[str, int]]] = defaultdict(list)
    stored = StoredReason.objects.filter(run__in=runs.values("pk")).order_by("pk")
    for run_id, kind, row in stored.values_list("run", "kind", "pk"):
        rows[run_id].append((kind, row))
    leading = as_subquery(its[_leader(kind for kind, _ in its)][1] for its in rows.values())
    found = dict(StoredReason.objects.filter(pk__in=leading).values_list("run", "reason"))
    behind = runs.exclude(reasons_version=reasons_version()).filter(reasons=None)
    for run in behind.select_related("project").order_by("pk")[:MOST_WORKED_OUT]:
        if reasons := reasons_of(run):
            found[run.pk] = reasons[_leader(reason.kind for reason in reasons)]
    return found


def _leader(kinds: Iterable[str]) -> int:
    """The first is the most telling, except that a broken test says more than a failed one."""
    listed = list(kinds)
    broke = listed[0] == "failed_test" and "broken_test" in listed
    return listed.index("broken_test") if broke else 0


def _notes(user: User, project: Project) -> dict[int, list[FailureNote]]:
    labels = labels_for(user).filter(project=project)
    columns = ["pk" if name == "label" else name for name in FailureNote._fields]
    notes = [
        FailureNote._make(row)
        for some in (standing_pivots(labels), labels.filter(~is_rejected(), kind=NoPivot.kind))
        for row in some.values_list(*columns)
    ]
    accepted = {(note.run, note.drafted_by) for note in notes}
    by_run = defaultdict(list)
    for note in sorted(notes, key=lambda note: (not note.final, _TRUST[note.origin], note.label)):
        if note.origin != "model" or (note.run, note.credit) not in accepted:
            by_run[note.run].append(note)
    return by_run
