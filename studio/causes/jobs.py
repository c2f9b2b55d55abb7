"""Having a model name a project's causes, and sort its failures into them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse
from msgspec import Struct

from annotation.causes import asking, editing
from annotation.causes.asking import NamedCause
from annotation.causes.failures import FailedRun
from annotation.causes.grouping import Cause, Grouping
from annotation.models import CauseSource, LabelVersion, Placement
from memory.errors import Refused
from memory.llm.faults import ModelError, Pending
from memory.progress import Progress
from memory.store.access import require_role
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Role, Run
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec
from studio.llm.work import attempt_each, calls_models, create_model_job

KIND = "causes.group_failures"
NOTES_SHOWN = 2


class Assignment(Struct):
    """What a job was given. It is fixed, so that each round of request files asks the same."""

    runs: list[int]
    notes: list[tuple[int, int]]
    """Labels, each with its version."""
    known: dict[str, NamedCause]
    """By key."""
    names_first: bool


def unsorted(grouping: Grouping, regroup: bool) -> list[FailedRun]:
    """Those that no edit holds in place and, unless regrouping, that no model has sorted."""
    settled = (CauseSource.PERSON,) if regroup else (CauseSource.PERSON, CauseSource.MODEL)
    return [
        member.failure
        for cause in grouping.causes
        for member in cause.members
        if member.source not in settled and not (cause.row.edited and member.is_stored)
    ]


def grouping_job(
    user: User,
    project: Project,
    model: str,
    cap: int | None = None,
    regroup: bool = False,
    limit: int | None = None,
) -> Job | None:
    """None if no failure is left to sort."""
    require_role(user, project, Role.OWNER)
    grouping = Grouping(user, project)
    editing.require_sight(grouping)
    failures = {failure.run: failure for failure in unsorted(grouping, regroup)}
    if not (runs := asking.varied(failures.values())[:limit]):
        return None
    known = [cause for cause in grouping.causes if _stays(cause, regroup)]
    notes = ([note for note in failures[run].notes if note.text][:NOTES_SHOWN] for run in runs)
    assignment = Assignment(
        runs,
        [(note.label, note.version) for its in notes for note in its],
        {cause.key: NamedCause(cause.name, cause.row.description) for cause in known},
        names_first=regroup or not any(cause.row.source == CauseSource.MODEL for cause in known),
    )
    title = f"Group {counted(len(runs), 'failure')} with {model_spec(model).model}"
    parameters = {"model": model, **msgspec.to_builtins(assignment)}
    link = reverse("causes", args=[project.slug])
    return create_model_job(user, project, KIND, title, parameters, link, cap)


def _stays(cause: Cause, regroup: bool) -> bool:
    is_edited = cause.row.edited or any(m.source == CauseSource.PERSON for m in cause.members)
    return is_edited or (cause.row.source == CauseSource.MODEL and not regroup)


def forget_in_groupings(project: Project) -> None:
    """Before a run is deleted. A job's copy of a description or a complaint may quote it."""
    for job in project.jobs.filter(kind=KIND):
        for cause in job.parameters.get("known", {}).values():
            cause["description"] = ""
        if saved := job.parameters.get("saved"):
            saved["reason"] = ""
        job.save(update_fields=["parameters"])


@calls_models
def group_failures(job: Job, progress: Progress) -> dict[str, Any]:
    """The causes change once, at the end. Until then the replies wait in the cache."""
    if "saved" not in job.parameters:
        work = _Work(job, progress)
        work.ask()
        work.save()
    return dict(job.parameters["saved"])


class _Work:
    def __init__(self, job: Job, progress: Progress) -> None:
        self.job, self.progress = job, progress
        self.given = msgspec.convert(job.parameters, Assignment)
        self.client = job_client(job, job.parameters["model"], ModelUsage.Purpose.CAUSES)
        self.causes = list(self.given.known.values())
        self.choices: dict[int, int | None] = {}
        self.reason = ""
        self._notes = _notes_then(self.given.notes)
        self._briefs: dict[int, str] = {}

    def ask(self) -> None:
        if self.given.names_first:
            self._name(self.given.runs)
        left = self._sort(self.given.runs) if self.causes else []
        # A sample can miss a rare cause, and a new batch can bring a new one.
        if left[1:] and self._name(left):
            self._sort(left)
        if not self.choices:
            raise Refused(f"No failure could be sorted, so nothing changed. {self.reason}")

    @transaction.atomic
    def save(self) -> None:
        job, project, credit = self.job, self.job.project, self.client.spec.model
        editing.lock_causes(project)
        # People may have edited the causes while the model was at work.
        now = Grouping(job.user, project)
        editing.require_sight(now)
        loose = {failure.run for failure in unsorted(now, regroup=True)}
        Placement.objects.filter(run__in=as_subquery(loose & self.choices.keys())).delete()
        kept = {row.key: row for row in project.causes.all()}
        named = {row.name.casefold(): row for row in kept.values()}
        rows = [kept.get(key) for key in self.given.known]
        for cause in self.causes[len(rows) :]:
            described = {"description": cause.description, "described_by": f"Model {credit}"}
            rows.append(
                named.get(cause.name.casefold())
                or editing.new_cause(project, cause.name, CauseSource.MODEL, credit, **described)
            )
        placements = [
            Placement(run_id=run, cause=row, source=CauseSource.MODEL, credit=credit)
            for run, choice in self.choices.items()
            if run in loose and choice is not None and (row := rows[choice])
        ]
        editing.place(placements)
        editing.drop_empty_causes(project)
        editing.keep(Grouping(job.user, project, afresh=True))
        # Descriptions may quote a run that is deleted later.
        del job.parameters["known"]
        job.parameters["saved"] = {
            "sorted": len(placements),
            "unsorted": sum(choice is None for choice in self.choices.values()),
            "failed": len(self.given.runs) - len(self.choices),
            "reason": self.reason,
        }
        job.save(update_fields=["parameters"])

    def _name(self, runs: Sequence[int]) -> bool:
        self.progress(0, None, "Naming causes")
        briefs = self._briefs_of(runs[: asking.sample_size(self.client.spec)])
        try:
            new = asking.name_causes(self.client, list(briefs.values()), self.causes)
        except ModelError as error:
            if error.lasting or self.client.outage:
                raise Refused(str(self.client.outage or error)) from error
            new, self.reason = [], f"The model named no new causes. {error}"
        self.causes += new
        return bool(new)

    def _sort(self, runs: Sequence[int]) -> list[int]:
        """Returns those that fit no cause."""

        def sort(some: Sequence[int]) -> None:
            if briefs := self._briefs_of(some):
                self.choices.update(asking.sort_failures(self.client, briefs, self.causes))

        size = asking.sorted_at_once(self.client.spec)
        parts = [runs[start : start + size] for start in range(0, len(runs), size)]
        tried = attempt_each(parts, sort, self.client, self.progress, "calls answered")
        if tried.waiting:
            raise Pending
        self.reason = tried.reason or self.reason
        return [run for run in runs if self.choices.get(run, 0) is None]

    def _briefs_of(self, run_ids: Sequence[int]) -> dict[int, str]:
        """Without the runs that have been deleted since."""
        runs = Run.objects.filter(project=self.job.project).select_related("project")
        for run in runs.filter(pk__in=[pk for pk in run_ids if pk not in self._briefs]):
            notes = self._notes.get(run.pk, ())
            self._briefs[run.pk] = asking.brief_of(run, notes, self.client.spec.scrub)
        return {pk: self._briefs[pk] for pk in run_ids if pk in self._briefs}


def _notes_then(versions: Sequence[tuple[int, int]]) -> dict[int, list[tuple[str, str]]]:
    """By run. The labels passed the access check when the job was made."""
    rows = LabelVersion.objects.filter(label__in=as_subquery(label for label, _ in versions))
    fields = ("label", "number", "label__run", "label__origin", "body")
    found = {row[:2]: row[2:] for row in rows.values_list(*fields)}
    notes = defaultdict(list)
    for run, origin, body in filter(None, map(found.get, versions)):
        notes[run].append((origin, body["note"]))
    return notes
