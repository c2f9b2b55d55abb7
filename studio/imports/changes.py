"""Which of a folder's files must be read after some of them have changed."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from memory.files.sources import Source
from memory.grades.reports import Grades
from memory.store.models import Project

CONTINUATION = ".cont-"


def affected_by(project: Project, names: Sequence[str], folder: Sequence[Source]) -> list[Source]:
    """The named files and folders, the logs that they grade, and those that they continue."""
    named = set(map(PurePosixPath, names))
    changed = [source for source in folder if _is_within(source, named)]
    grades = Grades(changed)
    if grades.failures:  # One file of labels for the whole folder.
        return list(folder)
    named |= {*grades.trials.by_folder, *grades.trials.verifier_files}
    logs = _graded_by(project, grades)
    continued = {_stem(source) for source in changed if CONTINUATION in source.name}
    return [
        source
        for source in folder
        if _is_within(source, named) or str(source.path) in logs or _stem(source) in continued
    ]


def _is_within(source: Source, paths: set[PurePosixPath]) -> bool:
    return source.path in paths or not paths.isdisjoint(source.path.parents)


def _stem(source: Source) -> tuple[PurePosixPath, str]:
    return source.path.parent, source.name.partition(".")[0]


def _graded_by(project: Project, grades: Grades) -> set[str]:
    """A report of the whole job is written again after each task, and is news to few runs."""
    detailed = {folder.name for folder in grades.test_outputs}
    verdicts: dict[str, set[tuple[str, str]]] = {task: set() for task in detailed}
    for (task, _), found in grades.verdicts.items():
        verdicts.setdefault(task, set()).update((one.outcome, one.invalid) for _, one in found)
        if any(one.report.failed_tests for _, one in found):
            detailed.add(task)
    runs = project.runs.values_list("source_name", "task_id", "reported_outcome", "invalid")
    return {
        name
        for name, task, outcome, invalid in (runs if verdicts else ())
        if task in detailed or verdicts.get(task, set()) - {(outcome, invalid)}
    }
