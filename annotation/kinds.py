"""The kinds of label, and what each one says. Bodies are stored, so fields only get added."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

MAX_TEXT_LENGTH = 20_000

Text = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
RequiredText = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH, pattern=r"\S")]
Score = Annotated[int, Meta(ge=0, le=10)]
Position = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Target = Literal["run", "turn", "page", "recall", "intervention"]

CRITERIA = ("relevance", "coverage", "consistency")


class Body(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: ClassVar[str]
    target: ClassVar[Target]
    """What the label points at: the run, a turn, or an event of this kind."""


class Quote(Struct, frozen=True, omit_defaults=True):
    """Words selected in the evidence turn, from this message on. Offsets count code points."""

    message: Position
    start: Position
    end: Position
    text: Text
    within: Literal["content", "turn"] = "content"
    """What the offsets point into: the message's content, or the text of the whole turn."""


class Pivot(Body, frozen=True, kw_only=True):
    kind = "pivot"
    target = "turn"

    category: Annotated[str, Meta(max_length=100)] = ""
    evidence_turn: Position | None = None
    quote: Quote | None = None
    note: Text = ""
    reminder: Text = ""
    """The reminder that would have helped, placed just before the pivot."""


class NoPivot(Body, frozen=True, kw_only=True):
    kind = "no_pivot"
    target = "run"

    note: Text = ""


class Rejection(Body, frozen=True, kw_only=True):
    """This model's draft of a pivot at this turn is wrong. Turn 0 is for a draft of no pivot."""

    kind = "rejection"
    target = "turn"

    model: RequiredText
    note: Text = ""


class Action(Body, frozen=True, kw_only=True):
    """What the agent should have done at this turn: words, a tool call, or both."""

    kind = "action"
    target = "turn"

    content: Text = ""
    tool: Annotated[str, Meta(max_length=200)] = ""
    arguments: Text = ""
    """The call's arguments, as the text of a JSON object."""


class Rating(Body, frozen=True, kw_only=True):
    kind = "rating"
    target = "recall"

    relevance: Score
    coverage: Score
    consistency: Score
    correction: Text = ""


class Preference(Body, frozen=True, kw_only=True):
    """The label's event is a better recall than its other event."""

    kind = "preference"
    target = "recall"


class CueVerdict(Body, frozen=True, kw_only=True):
    kind = "cue_verdict"
    target = "page"

    verdict: Literal["good", "bad"]
    correction: Text = ""


class ReminderVerdict(Body, frozen=True, kw_only=True):
    kind = "reminder_verdict"
    target = "intervention"

    verdict: Literal["helpful", "unneeded", "harmful"]
    correction: Text = ""


class MissedReminder(Body, frozen=True, kw_only=True):
    """The memory agent was silent here, and should have said this."""

    kind = "missed_reminder"
    target = "intervention"

    reminder: RequiredText


class Plan(Body, frozen=True, kw_only=True):
    """This turn holds the run's plan."""

    kind = "plan"
    target = "turn"


class PlanDeviation(Body, frozen=True, kw_only=True):
    """This is the first turn that leaves the plan."""

    kind = "plan_deviation"
    target = "turn"

    note: Text = ""


KINDS: dict[str, type[Body]] = {body.kind: body for body in Body.__subclasses__()}
