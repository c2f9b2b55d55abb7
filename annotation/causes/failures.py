"""What is known of each failure without reading its turns: its leading reason, and notes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import OuterRef, QuerySet, Subquery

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
    note: FailureNote | None = None
    """The first that has a text."""
    is_reviewed: bool = False

    @property
    def note_text(self) -> str:
        return self.note.text if self.note else ""

    @property
    def message(self) -> str:
        """The grader's own words, where the kind of reason says little."""
        if self.reason and self.reason.kind in ("failed_test", "wrong_answer"):
            return self.reason.detail.strip().partition("\n")[0]
        return ""


def key_of(title: str) -> str:
    return blake2b(title.encode(), digest_size=6).hexdigest()


def failed_runs(user: User, project: Project) -> QuerySet[Run]:
    return runs_for(user).filter(project=project, outcome="failure", invalid="")


def failures_of(user: User, project: Project) -> list[FailedRun]:
    """Oldest first, with the notes that `user` may read. Writes nothing."""
    runs = failed_runs(user, project)
    notes, categories = _notes(user, project), category_titles(project)
    failures = []
    for run, task, reason in _with_leading_reasons(runs):
        its_notes = notes.get(run, ())
        title = _title(reason) if reason else _category_title(its_notes, categories)
        said = _said(its_notes) if its_notes else ()
        failures.append(FailedRun(run, task, reason, its_notes, title, *said))
    return failures


def _said(notes: Sequence[FailureNote]) -> tuple[FailureNote | None, bool]:
    """A failure's `note` and `is_reviewed`, which grouping asks for many times."""
    is_reviewed = any(note.origin == "person" for note in notes)
    return next((note for note in notes if note.text), None), is_reviewed


def _category_title(notes: Sequence[FailureNote], titles: Mapping[str, str]) -> str:
    keys = filter(None, (note.body.get("category") for note in notes))
    return next((f"Category: {titles.get(key, key)}" for key in keys), UNEXPLAINED)


def _title(reason: Reason) -> str:
    if reason.kind in _CALL_TITLES:
        return _CALL_TITLES[reason.kind].format(reason.subject)
    if reason.kind == "failed_test" and reason.turn is not None:
        return "Failed tests that the agent had seen"
    if reason.kind == "failed_test":
        return "Failed tests that the agent never saw"
    return group_title(reason.group)


def _with_leading_reasons(runs: QuerySet[Run]) -> Iterator[tuple[int, str, Reason | None]]:
    """The first is the most telling, except that a broken test says more than a failed one."""
    reasons = StoredReason.objects.filter(run=OuterRef("pk")).order_by("pk").values("reason")
    columns = ("pk", "task_key", "reasons_version", Subquery(reasons[:1]))
    rows = list(runs.order_by("pk").values_list(*columns))
    tested = (run for run, _, _, first in rows if first and first.kind == "failed_test")
    broken = StoredReason.objects.filter(run__in=as_subquery(tested), kind="broken_test")
    instead = dict(broken.order_by("-pk").values_list("run", "reason"))
    current = reasons_version()
    behind = [run for run, _, version, first in rows if not first and version != current]
    for run in Run.objects.filter(pk__in=behind[:MOST_WORKED_OUT]).select_related("project"):
        if found := reasons_of(run):
            broke = (r for r in found if r.kind == "broken_test" and found[0].kind == "failed_test")
            instead[run.pk] = next(broke, found[0])
    return ((run, task, instead.get(run, first)) for run, task, _, first in rows)


def _notes(user: User, project: Project) -> dict[int, list[FailureNote]]:
    failed = project.runs.filter(outcome="failure")
    labels = labels_for(user).filter(project=project, run__in=failed.values("pk"))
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
