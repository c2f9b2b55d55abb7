"""A run's grade as its page shows it."""

from typing import Any, NamedTuple

import msgspec

from memory.grades.differences import shown
from memory.grades.grade import Reason
from memory.grades.scores import in_words
from memory.store.grades import reasons_of
from memory.store.models import Run

OPEN_REASONS = 3
MOST_REASONS = 200
MOST_DIFFERENCES = 12
LONGEST_TEXT = 30_000
HEADINGS = {
    "wrong_call": "Wrong call",
    "missing_call": "Missing call",
    "unwanted_call": "Unwanted call",
    "failed_test": "Failed test",
    "broken_test": "Broken test",
    "wrong_answer": "Wrong answer",
    "missing_output": "Never said",
    "stopped": "Stopped",
    "not_graded": "Not graded",
}


class ShownReason(NamedTuple):
    reason: Reason

    @property
    def heading(self) -> str:
        return HEADINGS[self.reason.kind]

    @property
    def is_test(self) -> bool:
        """Its summary would only repeat its name and its message."""
        return self.reason.summary.startswith(self.reason.subject) and "test" in self.reason.kind

    @property
    def test_place(self) -> str:
        """The file and class of a name such as `tests/a.py::Case::test_b[x::y]`."""
        return "".join(self.reason.subject.partition("[")[0].rpartition("::")[:2])

    @property
    def test_name(self) -> str:
        return self.reason.subject.removeprefix(self.test_place)

    @property
    def differences(self) -> list[tuple[str, str, str]]:
        found = self.reason.differences[:MOST_DIFFERENCES]
        return [(one.name, shown(one.actual, 400), shown(one.expected, 400)) for one in found]

    @property
    def expected_arguments(self) -> str:
        call = self.reason.expected_call
        return msgspec.json.format(call.arguments_text)[:LONGEST_TEXT] if call else ""


def grade_panel(run: Run, run_url: str = "") -> dict[str, Any]:
    """`run_url` is where its turns are, if not on the page that holds the panel."""
    reasons, details = reasons_of(run), run.details.values
    # Each kind gets a place at the top, or one broken test would hide behind many failed ones.
    first_of_kind = {id(one) for one in {r.kind: r for r in reversed(reasons)}.values()}
    ranked = sorted(reasons, key=lambda reason: id(reason) not in first_of_kind)
    on_top = {id(reason) for reason in ranked[:OPEN_REASONS]}
    folded = [reason for reason in reasons if id(reason) not in on_top]
    return {
        "run": run,
        "run_url": run_url,
        "reasons": [ShownReason(reason) for reason in reasons if id(reason) in on_top],
        "folded": [ShownReason(reason) for reason in folded[:MOST_REASONS]],
        "folded_count": len(folded),
        "compares_calls": any(reason.kind.endswith("_call") for reason in reasons),
        "passed_tests": details.report.passed_tests,
        "mended_tests": details.report.mended_tests,
        "scores": [(name, in_words(score)) for name, score in run.scores.items()],
        "score_changes": [
            (change, in_words(change.before), in_words(change.after))
            for change in details.score_changes
        ],
        "submission": details.submission[:LONGEST_TEXT],
        "is_patch": details.submission.lstrip().startswith(("diff ", "--- ")),
    }
