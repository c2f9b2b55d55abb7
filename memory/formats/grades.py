"""Outcomes and labels that are kept in other files than their runs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from memory.formats import limits
from memory.formats.records import load_json
from memory.formats.sources import Source
from memory.formats.values import Json, at, first, listed, mapping, number, objects, text
from memory.transcript import Outcome

MARKER = re.compile(rb'"(resolved|(un)?resolved_(ids|instances)|trial_name|failures)"\s*:')
LOG_NAME = re.compile(r"\.traj(\.json)?$|^output.*\.jsonl$")
LARGEST_GRADE_FILE = 32 * limits.MEGABYTE


@dataclass(frozen=True)
class Trial:
    """What Harbor records about one attempt."""

    result: Json
    reward: float | None


class Grades:
    def __init__(self, sources: list[Source]) -> None:
        self.verdicts: dict[str, list[tuple[PurePosixPath, Outcome]]] = defaultdict(list)
        self.trials: dict[PurePosixPath, Json] = {}
        self.rewards: dict[PurePosixPath, float | None] = {}
        self.failures: dict[str, list[tuple[PurePosixPath, Json]]] = defaultdict(list)
        self.logs: dict[str, list[PurePosixPath]] = defaultdict(list)
        self.folders_with_logs: set[PurePosixPath] = set()
        for source in sources:
            self._index(source)

    def _index(self, source: Source) -> None:
        path = source.path
        if LOG_NAME.search(source.name):
            self.logs[LOG_NAME.sub("", source.name)].append(path)
            self.folders_with_logs.update(path.parents)
        elif path.match("verifier/reward.txt"):
            self.rewards[path.parent.parent] = number(source.head(100))
        elif source.name.lower().endswith(".json") and source.size < LARGEST_GRADE_FILE:
            content = load_json(source) if MARKER.search(source.head(32_000)) else None
            for task, outcome in _verdicts(mapping(content), path.parent.name):
                self.verdicts[task].append((path, outcome))
            if isinstance(content, dict) and {"trial_name", "task_name"} <= content.keys():
                self.trials[path.parent] = _trial_summary(content)
            for entry in objects(content):
                if "trajectory_id" in entry and "failures" in entry:
                    self.failures[text(entry["trajectory_id"])].append((path, entry))

    def outcome(self, task: str, log: PurePosixPath) -> Outcome:
        """The nearest verdict on this task. It is never borrowed from another attempt."""
        # A bare report is named by its folder, and the folder that was given has no name here.
        unnamed = self.verdicts.get("", []) if list(self.logs) == [task] else []
        mine = [
            (_closeness(report, log), outcome)
            for report, outcome in self.verdicts.get(task, []) + unnamed
            if self._is_about(report, log, task)
        ]
        nearest = {outcome for closeness, outcome in mine if closeness == max(mine)[0]}
        return nearest.pop() if len(nearest) == 1 else "unknown"

    def _is_about(self, report: PurePosixPath, log: PurePosixPath, task: str) -> bool:
        experiment = next((up for up in report.parents if up in self.folders_with_logs), None)
        if experiment is not None and experiment not in log.parents:
            return report.parts[0] == ".."
        rivals = (rival for rival in self.logs.get(task, []) if rival != log)
        return all(_closeness(report, rival) < _closeness(report, log) for rival in rivals)

    def trial(self, log: PurePosixPath) -> Trial | None:
        """The Harbor trial whose folder holds this log."""
        if not self.trials and not self.rewards:
            return None
        for folder in (log.parent, log.parent.parent if log.parent.name else PurePosixPath("..")):
            if folder in self.trials or folder in self.rewards:
                # A verifier that timed out may leave a reward file, which Harbor does not accept.
                result = self.trials.get(folder, {})
                return Trial(result, result["reward"] if result else self.rewards[folder])
        return None

    def failure_entry(self, key: str, log: PurePosixPath) -> Json | None:
        """AgentRx's labels for a run."""
        entries = self.failures.get(key, [])
        return max(entries, key=lambda e: _closeness(e[0], log))[1] if entries else None


def _closeness(one: PurePosixPath, other: PurePosixPath) -> tuple[int, int]:
    """Folders shared from the top, then names shared anywhere, as in trajs/RUN and logs/RUN."""
    pairs = zip(one.parent.parts, other.parent.parts, strict=False)
    shared = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
    depth = min(len(one.parts), len(other.parts)) - 1 if shared is None else shared
    names = {*one.parent.parts, *one.name.split(".")}
    return depth, len(names.intersection(other.parent.parts))


def _verdicts(report: Json, folder: str) -> Iterator[tuple[str, Outcome]]:
    """SWE-bench's reports: one for a whole run, or one for a task, bare or under the task's id."""
    resolved = report.get("resolved_ids", report.get("resolved"))
    if isinstance(resolved, bool):
        yield text(report.get("instance_id")) or folder, "success" if resolved else "failure"
    elif isinstance(resolved, list):
        yield from ((text(task), "success") for task in resolved)
        for key in ("unresolved_ids", "unresolved", "empty_patch_ids"):
            yield from ((text(task), "failure") for task in listed(report.get(key)))
    else:
        for task, entry in report.items():
            if isinstance(at(entry, "resolved"), bool):
                yield task, "success" if entry["resolved"] else "failure"


def _trial_summary(result: Json) -> dict[str, Any]:
    rewards = mapping(at(result, "verifier_result", "rewards"))
    only = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    return {
        "task": text(result["task_name"]),
        "attempt": text(result["trial_name"]),
        "benchmark": text(result.get("source")),
        "reward": number(result.get("is_resolved", only)),
        "exception": first(result.get("exception_info"), "exception_type"),
    }
