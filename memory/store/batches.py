"""Naming batches, and putting runs in them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from django.db import transaction
from django.db.models import Count, Q, QuerySet, Sum

from memory.errors import Conflict, NotFound, Refused
from memory.files.results import Found
from memory.formats.paths import LOG_SUFFIXES
from memory.store.compiled import compiled_once
from memory.store.id_lists import as_subquery
from memory.store.models import Batch, Project, Run
from memory.store.models.batch import MAX_BATCH_NAME

NO_BATCH = "(none)"
"""Stands for the runs that are in no batch, such as live ones."""
FILE_SUFFIXES = (*LOG_SUFFIXES, ".gz", ".zst")

Tasks = dict[int, str]
"""The task key of each run, by its id. It is empty for a sub-agent, which is no attempt."""


def checked_name(name: str) -> str:
    name = name.strip()
    if not name.isprintable() or name in ("", NO_BATCH) or len(name) > MAX_BATCH_NAME:
        raise Refused(
            f"{name[:MAX_BATCH_NAME]!r} cannot name a batch. "
            f"Use 1 to {MAX_BATCH_NAME} printable characters, other than {NO_BATCH!r}."
        )
    return name


def name_after(given: str) -> str:
    """The name of a file or folder, without its suffixes and with room for a number."""
    path = PurePosixPath(given)
    while path.suffix.lower() in FILE_SUFFIXES:
        path = path.with_suffix("")
    return _usable(path.name, MAX_BATCH_NAME - 10)


def _usable(name: str, length: int = MAX_BATCH_NAME) -> str:
    name = "".join(filter(str.isprintable, name))[:length].strip()
    return "runs" if name in ("", NO_BATCH) else name


def get_batch(project: Project, name: str) -> Batch:
    batch = project.batches.filter(name=name).first() if name.isprintable() else None
    if batch is None:
        names = ", ".join(project.batches.values_list("name", flat=True)[:20]) or "none"
        raise NotFound(f"{project.name} has no batch named {name[:100]!r}. Its batches: {names}.")
    return batch


def with_counts(batches: QuerySet[Batch]) -> QuerySet[Batch]:
    """Each with its `run_count`, `passed`, `failed`, `invalid`, and the `cost` that logs give."""
    return batches.annotate(
        run_count=Count("runs"),
        passed=Count("runs", filter=Q(runs__outcome="success")),
        failed=Count("runs", filter=Q(runs__outcome="failure")),
        invalid=Count("runs", filter=Q(runs__invalid__gt="")),
        cost=Sum("runs__cost"),
    )


@transaction.atomic
def add_to_batch(project: Project, name: str, run_ids: Iterable[int]) -> Batch:
    batch, _ = Batch.objects.get_or_create(project=project, name=name)
    link = Batch.runs.through
    there = project.runs.filter(pk__in=as_subquery(run_ids)).values_list("pk", flat=True)
    links = [link(batch_id=batch.pk, run_id=run_id) for run_id in there]
    link.objects.bulk_create(links, ignore_conflicts=True)
    return batch


def rename_batch(batch: Batch, name: str) -> None:
    name = checked_name(name)
    if batch.project.batches.filter(name=name).exclude(pk=batch.pk).exists():
        raise Conflict(f"Another batch is named {name!r}. Choose another name.")
    batch.name = name
    batch.save(update_fields=["name"])


class BatchSorter:
    """Decides which batches an import's runs join, once it has seen them all.

    Without a name, each file or folder given that covers several tasks is a batch. The rest,
    such as the trials that `job/*` gives, share one that is named after their folder.
    """

    def __init__(self, project: Project, name: str, given: Sequence[str], folder: str) -> None:
        self.project, self.name, self.given, self.folder = project, name, given, folder
        self._named: dict[str, list[int]] = defaultdict(list)
        self._by_given: dict[tuple[str, object], Tasks] = defaultdict(dict)

    def add(self, found: Found, run: Run) -> None:
        names = [*map(_usable, found.transcript.batches), *filter(None, [self.name])]
        self.add_to(run, names)
        # A download says which batches its runs are in, even if that is none.
        if not (names or found.transcript.task_key):
            task = "" if run.parent_source_id else run.task_key
            self._by_given[self._given_for(found)][run.pk] = task

    def add_to(self, run: Run, names: Iterable[str]) -> None:
        for name in names:
            self._named[name].append(run.pk)

    def save(self) -> list[Batch]:
        saved = [add_to_batch(self.project, name, ids) for name, ids in self._named.items()]
        rest: Tasks = {}
        # Files are read in the order of their names, but the one given first is the earlier batch.
        order = {name: position for position, name in enumerate(self.given)}
        groups = sorted(self._by_given.items(), key=lambda group: order.get(group[0][0], 0))
        for (given, _), runs in groups:
            if len(self.given) == 1 or _covers_several_tasks(runs):
                saved.append(self._save_unnamed(name_after(given), runs))
            else:
                rest |= runs
        if rest:
            saved.append(self._save_unnamed(name_after(self.folder), rest))
        return list(dict.fromkeys(saved))

    def _given_for(self, found: Found) -> tuple[str, object]:
        if len(self.given) == 1:
            return self.given[0], None
        top, _, inside = found.file.partition("/")
        # Files from several folders may share a name.
        return top, None if inside else found.source

    def _save_unnamed(self, wanted: str, runs: Tasks) -> Batch:
        """Many jobs write a `results.jsonl`. A later one must not join the first one's batch."""
        names = (wanted if number == 1 else f"{wanted} ({number})" for number in count(1))
        name = next(name for name in names if not self._is_another_job(name, runs))
        return add_to_batch(self.project, name, runs)

    def _is_another_job(self, name: str, runs: Tasks) -> bool:
        """Whether the batch has other runs at the tasks that these runs would add to it."""
        if not _covers_several_tasks(runs):
            return False
        held = self.project.runs.filter(batches__name=name, parent_source_id="")
        theirs = dict(held.values_list("pk", "task_key"))
        new_tasks = {task for pk, task in runs.items() if pk not in theirs}
        return any(task in new_tasks for pk, task in theirs.items() if pk not in runs)


def _covers_several_tasks(runs: Tasks) -> bool:
    return len(set(runs.values()) - {""}) > 1


def batch_names(project: Project) -> dict[int, str]:
    """By id, the oldest first."""
    return dict(_names(project.pk))


def has_unbatched_runs(project: Project) -> bool:
    return bool(_an_unbatched_run(project.pk))


@compiled_once
def _names(project: int) -> QuerySet[Batch, Any]:
    return Batch.objects.filter(project=project).values_list("pk", "name")


@compiled_once
def _an_unbatched_run(project: int) -> QuerySet[Run, Any]:
    return Run.objects.filter(project=project, batches=None).values_list("pk")[:1]
