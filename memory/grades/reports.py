"""Outcomes and labels that are kept in other files than their runs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product, takewhile
from operator import eq
from pathlib import PurePosixPath
from typing import Any

from memory.files import limits
from memory.files.json_values import Json, as_list, at, mapping, number, objects, text
from memory.files.side_files import load_json, load_text
from memory.files.sources import Source
from memory.transcript import Outcome

MARKER = re.compile(
    r'"(resolved|(un)?resolved_(ids|instances)|no_generation|trial_name|failures)"\s*:'
)
LOG_NAME = re.compile(r"\.traj(\.json)?$|^output.*\.jsonl$")
MARKER_WITHIN = 32_000
RUN_FIELDS = ("messages", "conversations", "trajectory", "traj", "history")
LARGEST_GRADE_FILE = 32 * limits.MEGABYTE

TaskWithin = tuple[str, PurePosixPath]
"""A file is listed under each folder around it, so that a search can widen from its log."""


@dataclass(frozen=True)
class Trial:
    """What Harbor records about one attempt."""

    reward: float | None
    task: str = ""
    attempt: str = ""
    benchmark: str = ""
    exception: str = ""


class Grades:
    def __init__(self, sources: list[Source]) -> None:
        self.verdicts: dict[TaskWithin, list[tuple[PurePosixPath, Outcome]]] = defaultdict(list)
        self.trials: dict[PurePosixPath, Trial] = {}
        self.failures: dict[str, list[tuple[PurePosixPath, Json]]] = defaultdict(list)
        self.logs: dict[TaskWithin, list[PurePosixPath]] = defaultdict(list)
        self.logged_tasks: set[str] = set()
        self.folders_with_logs: set[PurePosixPath] = set()
        for source in sources:
            self._index(source)

    def _index(self, source: Source) -> None:
        path = source.path
        if LOG_NAME.search(source.name):
            task = LOG_NAME.sub("", source.name)
            self.logged_tasks.add(task)
            for folder in path.parents:
                self.logs[task, folder].append(path)
            self.folders_with_logs.update(path.parents)
        elif path.match("verifier/reward.txt"):
            # `result.json` overrules it: a verifier that timed out may leave a reward behind.
            self.trials.setdefault(path.parent.parent, Trial(number(load_text(source, 100))))
        elif _may_hold_grades(source):
            self._index_grades(path, load_json(source))

    def _index_grades(self, path: PurePosixPath, content: Any) -> None:
        report = mapping(content)
        # A run's own verdict says nothing of other attempts at its task.
        if report.keys().isdisjoint(RUN_FIELDS):
            for (task, outcome), folder in product(
                _verdicts(report, path.parent.name), path.parents
            ):
                self.verdicts[task, folder].append((path, outcome))
        if {"trial_name", "task_name"} <= report.keys():
            self.trials[path.parent] = _trial(report)
        for entry in objects(content):
            if "trajectory_id" in entry and "failures" in entry:
                self.failures[text(entry["trajectory_id"])].append((path, entry))

    def outcome(self, task: str, log: PurePosixPath) -> Outcome:
        """The nearest verdict on this task. It is never borrowed from another attempt."""
        # A bare report is named by its folder, and the folder that was given has no name here.
        names = (task, "") if self.logged_tasks == {task} else (task,)
        for folder in log.parents:
            by_closeness = defaultdict(list)
            for name in names:
                for report, outcome in self.verdicts.get((name, folder), []):
                    by_closeness[_closeness(report, log)].append((report, outcome))
            rivals = [rival for rival in self.logs.get((task, folder), []) if rival != log]
            for _, verdicts in sorted(by_closeness.items(), reverse=True):
                if mine := {
                    said for report, said in verdicts if self._is_about(report, log, rivals)
                }:
                    return mine.pop() if len(mine) == 1 else "unknown"
        return "unknown"

    def _is_about(
        self, report: PurePosixPath, log: PurePosixPath, rivals: list[PurePosixPath]
    ) -> bool:
        experiment = next((up for up in report.parents if up in self.folders_with_logs), None)
        if experiment is not None and experiment not in log.parents:
            return report.parts[0] == ".."
        closeness = _closeness(report, log)
        return all(_closeness(report, rival) < closeness for rival in rivals)

    def trial(self, log: PurePosixPath) -> Trial | None:
        """The Harbor trial whose folder holds this log."""
        if not self.trials:
            return None
        above = log.parent.parent if log.parent.name else PurePosixPath("..")
        # An agent's own session files lie deep within the trial's `agent` folder.
        around_agent = (folder.parent for folder in log.parents if folder.name == "agent")
        folders = (log.parent, above, *around_agent)
        return next((self.trials[folder] for folder in folders if folder in self.trials), None)

    def failure_entry(self, key: str, log: PurePosixPath) -> Json | None:
        """AgentRx's labels for a run."""
        entries = self.failures.get(key, [])
        return max(entries, key=lambda e: _closeness(e[0], log))[1] if entries else None


def _may_hold_grades(source: Source) -> bool:
    is_candidate = source.name.lower().endswith(".json") and source.size < LARGEST_GRADE_FILE
    return is_candidate and bool(MARKER.search(load_text(source, MARKER_WITHIN)))


def _closeness(one: PurePosixPath, other: PurePosixPath) -> tuple[int, int]:
    """Folders shared from the top, then names shared anywhere, as in trajs/RUN and logs/RUN."""
    folders, others = one.parts[:-1], other.parts[:-1]
    names = {*folders, *one.name.split(".")}
    depth = sum(takewhile(bool, map(eq, folders, others)))
    return depth, len(names.intersection(others))


def _verdicts(report: Json, folder: str) -> Iterator[tuple[str, Outcome]]:
    """SWE-bench's reports: one for a whole run, or one for a task, bare or under the task's id."""
    resolved = report.get("resolved_ids", report.get("resolved"))
    if isinstance(resolved, bool):
        yield text(report.get("instance_id")) or folder, "success" if resolved else "failure"
    elif isinstance(resolved, list):
        yield from ((text(task), "success") for task in resolved)
        # Older reports list what was graded, in place of what failed.
        keys = ("unresolved_ids", "unresolved", "empty_patch_ids", "applied")
        graded = {text(task) for key in keys for task in as_list(report.get(key))}
        yield from ((task, "failure") for task in graded.difference(map(text, resolved)))
    else:
        for task, entry in report.items():
            if isinstance(at(entry, "resolved"), bool):
                yield task, "success" if entry["resolved"] else "failure"


def _trial(result: Json) -> Trial:
    rewards = mapping(at(result, "verifier_result", "rewards"))
    reward = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    return Trial(
        reward=number(result.get("is_resolved", reward)),
        task=text(result["task_name"]),
        attempt=text(result["trial_name"]),
        benchmark=text(result.get("source")),
        exception=text(at(result, "exception_info", "exception_type")),
    )
