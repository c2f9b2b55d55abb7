"""Outcomes and labels that are kept in other files than their runs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product, takewhile
from operator import eq
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from memory.files import limits
from memory.files.json_values import Json, mapping, objects, text
from memory.files.side_files import load_json, load_text
from memory.files.sources import Source
from memory.grades import failed_tests, swe_bench
from memory.grades.harbor import LARGEST_OUTPUT, Trials
from memory.grades.swe_bench import TaskVerdict

MARKER = re.compile(
    r'"(resolved|(un)?resolved_(ids|instances)|no_generation|trial_name|failures)"\s*:'
)
LOG_NAME = re.compile(r"\.traj(\.json)?$|^output.*\.jsonl$")
MARKER_WITHIN = 32_000
RUN_FIELDS = ("messages", "conversations", "trajectory", "traj", "history")
LARGEST_GRADE_FILE = 32 * limits.MEGABYTE

TaskWithin = tuple[str, PurePosixPath]
"""A file is listed under each folder around it, so that a search can widen from its log."""


class Grades:
    def __init__(self, sources: list[Source]) -> None:
        self.verdicts: dict[TaskWithin, list[tuple[PurePosixPath, TaskVerdict]]] = defaultdict(list)
        self.trials = Trials()
        self.test_outputs: dict[PurePosixPath, Source] = {}
        self.failures: dict[str, list[tuple[PurePosixPath, Json]]] = defaultdict(list)
        self.logs: dict[TaskWithin, list[PurePosixPath]] = defaultdict(list)
        self.logged_tasks: set[str] = set()
        self.folders_with_logs: set[PurePosixPath] = set()
        self.reports: set[PurePosixPath] = set()
        self.used: set[PurePosixPath] = set()
        for source in sources:
            self._index(source)

    def has(self, path: PurePosixPath) -> bool:
        """Whether a grader wrote this file."""
        is_output = path.parent.name == "verifier" or path.name == "test_output.txt"
        return is_output or path in self.reports

    def has_used(self, path: PurePosixPath) -> bool:
        """Whether a grader wrote this file about a run that has been read."""
        folder = path.parent.parent if path.parent.name == "verifier" else path.parent
        if path.name == "test_output.txt":
            path = path.with_name("report.json")
        return self.has(path) and (path in self.used or folder in self.trials.used)

    def _index(self, source: Source) -> None:
        path = source.path
        if LOG_NAME.search(source.name):
            task = LOG_NAME.sub("", source.name)
            self.logged_tasks.add(task)
            for folder in path.parents:
                self.logs[task, folder].append(path)
            self.folders_with_logs.update(path.parents)
        elif path.parent.name == "verifier":
            self.trials.add_verifier_file(source)
        elif source.name == "test_output.txt":
            self.test_outputs[path.parent] = source
        elif _may_hold_grades(source):
            self._index_grades(path, load_json(source))

    def _index_grades(self, path: PurePosixPath, content: Any) -> None:
        report = mapping(content)
        # A run's own verdict says nothing of other attempts at its task.
        if report.keys().isdisjoint(RUN_FIELDS):
            for (task, verdict), folder in product(
                swe_bench.verdicts(report, path.parent.name), path.parents
            ):
                self.verdicts[task, folder].append((path, verdict))
                self.reports.add(path)
        if {"trial_name", "task_name"} <= report.keys():
            self.trials.add_result(path.parent, report)
            self.reports.add(path)
        for entry in objects(content):
            if "trajectory_id" in entry and "failures" in entry:
                self.failures[text(entry["trajectory_id"])].append((path, entry))
                self.reports.add(path)

    def verdict(self, task: str, log: PurePosixPath) -> TaskVerdict | None:
        """The nearest report decides. Others that agree with it may say more."""
        ranked = list(self._reports_on(task, log))
        if not ranked or len({verdict.outcome for _, verdict in ranked[0]} - {"unknown"}) > 1:
            return None
        self.used.update(path for equally_near in ranked for path, _ in equally_near)
        nearest = max(ranked[0], key=lambda found: found[1].outcome != "unknown")[1]
        if nearest.outcome != "failure":
            return nearest
        reports = [found for equally_near in ranked for found in equally_near]
        for path, verdict in reports:
            if verdict.report.failed_tests:
                return self._with_messages(verdict, path)
        # Only the report of the whole run may know that the tests could not be run.
        saying_more = (one for _, one in reports if one.invalid or one.report.says_something)
        return max(saying_more, key=lambda one: bool(one.invalid), default=nearest)

    def _reports_on(
        self, task: str, log: PurePosixPath
    ) -> Iterator[list[tuple[PurePosixPath, TaskVerdict]]]:
        """Equally near reports together, the nearest first. None is another attempt's."""
        # A bare report is named by its folder, and the folder that was given has no name here.
        names = (task, "") if self.logged_tasks == {task} else (task,)
        for folder in log.parents:
            by_closeness = defaultdict(list)
            for name in names:
                for report, verdict in self.verdicts.get((name, folder), []):
                    by_closeness[_closeness(report, log)].append((report, verdict))
            rivals = [rival for rival in self.logs.get((task, folder), []) if rival != log]
            for _, verdicts in sorted(by_closeness.items(), reverse=True):
                if mine := [found for found in verdicts if self._is_about(found[0], log, rivals)]:
                    yield mine

    def _with_messages(self, verdict: TaskVerdict, report: PurePosixPath) -> TaskVerdict:
        if (source := self.test_outputs.get(report.parent)) is None:
            return verdict
        printed = failed_tests.from_output(load_text(source, LARGEST_OUTPUT)).failed_tests
        messages = {test.name: test.message for test in printed}
        tests = (replace(t, message=messages.get(t.name, "")) for t in verdict.report.failed_tests)
        return verdict._replace(report=replace(verdict.report, failed_tests=tuple(tests)))

    def _is_about(
        self, report: PurePosixPath, log: PurePosixPath, rivals: list[PurePosixPath]
    ) -> bool:
        experiment = next((up for up in report.parents if up in self.folders_with_logs), None)
        if experiment is not None and experiment not in log.parents:
            return report.parts[0] == ".."
        closeness = _closeness(report, log)
        return all(_closeness(report, rival) < closeness for rival in rivals)

    def failure_entry(self, key: str, log: PurePosixPath) -> Json | None:
        """AgentRx's labels for a run."""
        if not (entries := self.failures.get(key)):
            return None
        path, entry = max(entries, key=lambda found: _closeness(found[0], log))
        self.used.add(path)
        return entry


def _may_hold_grades(source: Source) -> bool:
    is_candidate = source.name.lower().endswith(".json") and source.size < LARGEST_GRADE_FILE
    return is_candidate and bool(MARKER.search(load_text(source, MARKER_WITHIN)))


def _closeness(one: PurePosixPath, other: PurePosixPath) -> tuple[int, int]:
    """Folders shared from the top, then names shared anywhere, as in trajs/RUN and logs/RUN."""
    folders, others = one.parts[:-1], other.parts[:-1]
    names = {*folders, *one.name.split(".")}
    depth = sum(takewhile(bool, map(eq, folders, others)))
    return depth, len(names.intersection(others))
