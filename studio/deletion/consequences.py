"""What a deletion would take with it and what it would leave, for whoever has to confirm it."""

from dataclasses import dataclass, field

from django.db.models import Q, QuerySet

from annotation.models import Label
from memory.store.models import Project, Run, SourceFile
from memory.store.rewriting import EARLIER_READING
from studio.datasets.models import Dataset
from studio.datasets.versions import datasets_holding
from studio.experiments.models import Experiment, StoredRollout, StoredTree
from studio.llm.models import CachedReply, ModelRequest


@dataclass
class Consequences:
    runs: int
    labels: int
    original_files: int
    cached_replies: int
    datasets: list[Dataset]
    """A run's stay, and still hold its text. A project's go with it."""
    runs_losing_their_original: int = 0
    related_runs: list[Run] = field(default_factory=list)
    """Sub-agents, branches and earlier readings, which stay, and may repeat the run's text."""
    experiment: Experiment | None = None
    """The one that made the run, whose figures will be without it."""
    tree: StoredTree | None = None
    """The one that the run is a leaf of. It loses its recalls, rewards and `oat` rows."""
    pivot_tests: int = 0
    """Branch tests at the run's pivots, whose results go."""


def originals_of(run: Run) -> QuerySet[SourceFile]:
    holding = SourceFile.also_holds.through.objects.filter(run=run).values("sourcefile")
    return SourceFile.objects.filter(Q(pk=run.source_file_id or 0) | Q(pk__in=holding))


def of_run(run: Run) -> Consequences:
    originals, others = originals_of(run), run.project.runs.exclude(pk=run.pk)
    branches = others.filter(rollout__experiment__pivot__run=run)
    siblings = others.filter(rollout__tree__leaves__run=run)
    kept_with = SourceFile.also_holds.through.objects.filter(sourcefile__in=originals)
    readings = others.filter(invalid=EARLIER_READING, pk__in=kept_with.values("run"))
    rollout = StoredRollout.objects.filter(run=run).select_related("experiment", "tree").first()
    return Consequences(
        runs=1,
        labels=Label.objects.filter(run=run, body__isnull=False).count(),
        original_files=originals.count(),
        cached_replies=_cached_replies(run.project),
        datasets=datasets_holding(run.project, [run.pk]),
        runs_losing_their_original=others.filter(source_file__in=originals).count(),
        related_runs=list(run.children.union(branches, siblings, readings).order_by("pk")),
        experiment=rollout.experiment if rollout else None,
        tree=rollout.tree if rollout and rollout.tree and rollout.tree.nodes else None,
        pivot_tests=Experiment.objects.filter(pivot__run=run).count(),
    )


def of_project(project: Project) -> Consequences:
    datasets = Dataset.objects.filter(project=project).exclude(stored_as="")
    return Consequences(
        runs=project.runs.count(),
        labels=Label.objects.filter(project=project, body__isnull=False).count(),
        original_files=project.source_files.count(),
        cached_replies=_cached_replies(project),
        datasets=list(datasets.select_related("project").order_by("version")),
        pivot_tests=project.experiments.exclude(pivot=None).count(),
    )


def _cached_replies(project: Project) -> int:
    by_file = ModelRequest.objects.filter(project=project).exclude(replies=())
    return CachedReply.objects.filter(project=project).count() + by_file.count()
