"""A run's grade, and the reasons for it. All of it is hindsight."""

from typing import Any, Literal, get_args

from msgspec import Struct

from memory.transcript import Outcome, Score, ToolCall

ReasonKind = Literal[
    "wrong_call",
    "missing_call",
    "unwanted_call",
    "failed_test",
    "broken_test",
    "wrong_answer",
    "missing_output",
    "stopped",
    "not_graded",
]
REASON_KINDS: tuple[ReasonKind, ...] = get_args(ReasonKind)
SUBJECT_LENGTH = 500

_OF_KIND: dict[str, str] = {
    "wrong_call": "A call with wrong arguments",
    "missing_call": "A call never made",
    "unwanted_call": "A call not wanted",
    "failed_test": "Tests fail",
    "broken_test": "Broke tests that passed before",
    "wrong_answer": "Wrong answer",
    "missing_output": "Left out what it had to say",
    "stopped": "Stopped early",
    "not_graded": "Not graded",
}
_OF_SUBJECT: dict[str, str] = {
    "wrong_call": "{}, wrong arguments",
    "missing_call": "{}, never made",
    "unwanted_call": "{}, not wanted",
    "stopped": "Stopped: {}",
    "not_graded": "Not graded: {}",
}
"""The kinds whose subjects recur across tasks. A test or an answer belongs to one task."""
_OF_EXTENT = {
    "failed_test:all": "No wanted test passes",
    "failed_test:some": "Only some wanted tests pass",
    "failed_test:uncounted": _OF_KIND["failed_test"],
}


class Difference(Struct, frozen=True, omit_defaults=True):
    """One argument that is not as expected. None stands for one that is absent."""

    path: tuple[str | int, ...]
    actual: Any = None
    expected: Any = None

    @property
    def name(self) -> str:
        """Such as `flights[1].date`."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".") or "arguments"


class Reason(Struct, frozen=True, omit_defaults=True):
    """One thing that the grader's report shows."""

    kind: ReasonKind
    subject: str
    summary: str
    turn: int | None = None
    cites: tuple[int, ...] = ()
    """Other turns that bear on it, such as those where the agent saw the test."""
    call: int | None = None
    """The position of the wrong or unwanted call among its turn's calls."""
    differences: tuple[Difference, ...] = ()
    expected_call: ToolCall | None = None
    """What should have been called, for a wrong or a missing call."""
    detail: str = ""
    """The grader's own words: a test's message, or a scorer's explanation."""
    extent: Literal["all", "some", "uncounted"] = "uncounted"
    """For a failed test: how many of the tests that the agent had to make pass still fail."""

    @property
    def group(self) -> str:
        """What like reasons of other runs share. It is also a value for the `reason=` filter."""
        if self.kind == "failed_test":
            return f"{self.kind}:{self.extent}"
        return f"{self.kind}:{self.subject}" if self.kind in _OF_SUBJECT else self.kind


def group_title(group: str) -> str:
    """A group as a person would say it: "cancel_reservation, not wanted"."""
    if group in _OF_EXTENT:
        return _OF_EXTENT[group]
    kind, _, subject = group.partition(":")
    title = _OF_KIND.get(kind, kind)
    return _OF_SUBJECT.get(kind, title + ": {}").format(subject) if subject else title


class Grade(Struct, frozen=True):
    outcome: Outcome
    scores: dict[str, Score]
    invalid: str
    reasons: tuple[Reason, ...]
    """The most telling first."""
    submission: str
    """The final patch, or else the final answer."""
