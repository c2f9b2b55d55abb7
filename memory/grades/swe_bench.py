"""SWE-bench's reports: one for a whole run, or one for a task, bare or under the task's id."""

from collections.abc import Iterator
from typing import NamedTuple

from memory.files.json_values import Json, as_list, at, text
from memory.transcript import FailedTest, GraderReport, Outcome

EMPTY_PATCH = "empty patch"
INFRASTRUCTURE = "infrastructure failure"


class TaskVerdict(NamedTuple):
    outcome: Outcome
    invalid: str = ""
    report: GraderReport = GraderReport()


def verdicts(report: Json, folder: str) -> Iterator[tuple[str, TaskVerdict]]:
    resolved = report.get("resolved_ids", report.get("resolved"))
    if isinstance(resolved, bool):
        yield text(report.get("instance_id")) or folder, task_verdict(report)
    elif isinstance(resolved, list):
        yield from _of_whole_run(report, resolved).items()
    else:
        for task, entry in report.items():
            if isinstance(at(entry, "resolved"), bool):
                yield task, task_verdict(entry)


def task_verdict(entry: Json) -> TaskVerdict:
    if entry.get("resolved"):
        return TaskVerdict("success")
    if entry.get("infra_failure"):
        return _invalid(INFRASTRUCTURE, entry.get("infra_failure_reason"))
    tests, stopped = entry.get("tests_status"), ""
    failed = [
        FailedTest(text(name), passed_before=group == "PASS_TO_PASS")
        for group in ("FAIL_TO_PASS", "PASS_TO_PASS")
        for name in as_list(at(tests, group, "failure"))
    ]
    passed = sum(len(as_list(at(tests, g, "success"))) for g in ("FAIL_TO_PASS", "PASS_TO_PASS"))
    if entry.get("patch_is_None") or entry.get("patch_exists") is False:
        stopped = EMPTY_PATCH
    elif entry.get("patch_successfully_applied") is False:
        stopped = "patch not applied"
    mended = len(as_list(at(tests, "FAIL_TO_PASS", "success"))) if failed else None
    report = GraderReport(tuple(failed), passed, stopped, mended_tests=mended)
    return TaskVerdict("failure", report=report)


def _of_whole_run(report: Json, resolved: list[object]) -> dict[str, TaskVerdict]:
    """A task may be in several lists, of which the later ones here say more."""

    def tasks(*keys: str) -> list[str]:
        return [text(task) for key in keys for task in as_list(report.get(key))]

    # Older reports list what was graded, in place of what failed.
    found = dict.fromkeys(tasks("unresolved_ids", "unresolved", "applied"), TaskVerdict("failure"))
    empty = TaskVerdict("failure", report=GraderReport(stopped=EMPTY_PATCH))
    found |= dict.fromkeys(tasks("empty_patch_ids"), empty)
    for key, cause in (
        ("error_ids", "the harness wrote no report"),
        ("infra_failure_ids", INFRASTRUCTURE),
    ):
        found |= {task: _invalid(cause, at(report, "failure_reasons", task)) for task in tasks(key)}
    return found | dict.fromkeys(map(text, resolved), TaskVerdict("success"))


def _invalid(cause: str, detail: object) -> TaskVerdict:
    return TaskVerdict("unknown", f"{cause}: {text(detail)[:200]}" if detail else cause)
