"""What a project has decided about grading."""

from collections.abc import Mapping

from msgspec import Struct

from memory.grades.scores import as_number
from memory.transcript import Outcome, Score


class PassMark(Struct, frozen=True, omit_defaults=True):
    score: str
    mark: float
    at_most: bool = False
    """Lower is better, as for a count of errors."""
    overrules: bool = False
    """It also decides runs that have a verdict of their own."""

    @property
    def condition(self) -> str:
        return f"at {'most' if self.at_most else 'least'} {self.mark:g}"


class GradingSettings(Struct, frozen=True, omit_defaults=True):
    pass_marks: tuple[PassMark, ...] = ()
    """The first whose score a run has decides that run."""
    tools: dict[str, bool] = {}
    """Whether each of these tools changes things."""

    def outcome(self, scores: Mapping[str, Score], reported: Outcome, inferred: bool) -> Outcome:
        """The outcome of a valid run that no person has corrected."""
        has_verdict = reported != "unknown" and not inferred
        for rule in self.pass_marks:
            value = as_number(scores.get(rule.score))
            if value is not None and (rule.overrules or not has_verdict):
                passes = value <= rule.mark if rule.at_most else value >= rule.mark
                return "success" if passes else "failure"
        return reported
