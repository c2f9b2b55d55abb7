"""The types that every part of Cuebook shares: messages, turns and runs as they were read."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct

from memory.events import AnyEvent, Origin
from memory.settings import MemorySettings

Role = Literal["system", "user", "assistant", "tool"]
Outcome = Literal["success", "failure", "unknown"]
Unseen = Literal["", "rewound", "private"]
Score = bool | float | str
LabelOrigin = Literal["person", "model", "import"]


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: dict[str, Any] | str
    """An object, or the raw text where the agent did not write one."""

    @property
    def arguments_text(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return msgspec.json.encode(self.arguments).decode()


class Usage(Struct, frozen=True, omit_defaults=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Image(Struct, frozen=True, omit_defaults=True):
    sha256: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    media_type: str
    data: bytes = b""
    """Only on the way from or to a file. A stored message has the hash alone."""


class Message(Struct, frozen=True, omit_defaults=True):
    role: Role
    """Every agent is `assistant` and every result `tool`, whatever the log called them."""
    content: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """On a result: the latest unanswered call with this id is the one that it answers."""
    tool_name: str = ""
    is_error: bool = False
    speaker: str = ""
    """Who spoke, where a run has several agents or people."""
    from_harness: bool = False
    """A `user` message that software wrote, such as a compaction summary or a format warning."""
    timestamp: datetime | None = None
    usage: Usage | None = None
    source_step: int | None = None
    """The 0-based position in the file's own list of messages, steps or events."""
    unseen: Unseen = ""
    """Why the agent went on without it: it was `rewound`, or is `private` to a simulated user.
    People read such a message, and no context, prompt or training row holds it."""
    seen_until: int = 0
    """For a rewound message: the last turn that was taken before the rewind."""
    images: tuple[Image, ...] = ()
    as_sent: str = ""
    """In a rollout: the provider's own JSON, if it holds fields that the provider wants back."""

    @property
    def text(self) -> str:
        """Everything that the message holds: reasoning, content and calls."""
        calls = (f"{call.name}({call.arguments_text})" for call in self.tool_calls)
        return "\n".join(part for part in (self.reasoning, self.content, *calls) if part)


class Turn(Struct, frozen=True):
    """One agent message and everything up to the next. Turn 0 is the opening, and may be empty."""

    number: int
    messages: tuple[Message, ...]

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.messages)

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The agent's own calls. A simulated user's are not among them."""
        return self.messages[0].tool_calls if self.number and self.messages else ()

    @property
    def has_error(self) -> bool:
        return any(message.is_error for message in self.messages)

    @property
    def source_step(self) -> int | None:
        return self.messages[0].source_step if self.messages else None

    @property
    def is_rewound(self) -> bool:
        """The agent's reply was taken back, so it is no part of the run's result."""
        return bool(self.number and self.messages and self.messages[0].unseen)

    @property
    def seen(self) -> "Turn":
        """Without its unseen messages. A rewound reply leaves a blank, still marked `unseen`,
        so that the turn opens with the agent like any other."""
        if not any(message.unseen for message in self.messages):
            return self
        blank = (Message("assistant", unseen="rewound"),) if self.is_rewound else ()
        return Turn(self.number, blank + tuple(m for m in self.messages if not m.unseen))


def seen_turns(turns: Iterable[Turn]) -> list[Turn]:
    """What any prompt or training row is made from. The turns keep their numbers."""
    return [turn.seen for turn in turns]


def split_turns(messages: Iterable[Message]) -> tuple[Turn, ...]:
    """Open a turn at each agent message. All other messages join the turn before them."""
    groups: list[list[Message]] = [[]]
    for message in messages:
        if message.role == "assistant":
            groups.append([])
        groups[-1].append(message)
    return tuple(Turn(number, tuple(group)) for number, group in enumerate(groups))


class CarriedEvent(Struct, frozen=True, omit_defaults=True):
    event: AnyEvent
    origin: Origin
    engine: str = ""


class CarriedReplay(Struct, frozen=True, omit_defaults=True):
    """A replay that travels with its run in Cuebook's own format."""

    settings: MemorySettings
    engine: str
    origin: Origin = "replayed"
    events: tuple[CarriedEvent, ...] = ()
    context_sizes: tuple[int, ...] = ()


class CarriedLabel(Struct, frozen=True, omit_defaults=True):
    """A label found in a file. `annotation.kinds` gives the kinds and their bodies."""

    kind: str
    body: dict[str, Any]
    credit: str
    """Who made the label: a published team, a reviewer's name or a model."""
    origin: LabelOrigin = "import"
    turn: int | None = None
    event: tuple[int, int] | None = None
    """The position of a replay in `Transcript.replays`, and of an event in that replay."""
    other_event: tuple[int, int] | None = None
    final: bool = False
    from_suggestion: bool = False
    earlier_bodies: tuple[dict[str, Any] | None, ...] = ()
    """The label's history, oldest first. None stands for a time when it was withdrawn."""
    created_at: datetime | None = None
    drafted_by: str = ""
    """The model whose draft the label accepts or rejects."""


class CarriedOutcomeChange(Struct, frozen=True, omit_defaults=True):
    before: Outcome
    after: Outcome
    credit: str = ""
    """The person who corrected it, if one did."""
    source: str = ""
    at: datetime | None = None


class ScoreChange(Struct, frozen=True, omit_defaults=True):
    name: str
    before: Score
    after: Score
    source: str = ""
    """The file or the person that changed it."""
    at: datetime | None = None


class FailedTest(Struct, frozen=True, omit_defaults=True):
    name: str
    message: str = ""
    passed_before: bool = False


class GraderReport(Struct, frozen=True, omit_defaults=True):
    """What a grader wrote beside the log."""

    failed_tests: tuple[FailedTest, ...] = ()
    passed_tests: int = 0
    stopped: str = ""
    """What ended the run, such as an exception's name or a patch that did not apply."""
    output: str = ""
    """The end of the grader's output or the exception's message, where no test tells more."""
    mended_tests: int | None = None
    """How many of those that pass had failed before, where the report tells them apart."""

    @property
    def says_something(self) -> bool:
        return self != GraderReport()


class Transcript(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One run as a reader found it, before it is stored."""

    format: str
    turns: tuple[Turn, ...]
    task_id: str = ""
    attempt: str = ""
    ids_from_outside: bool = False
    """The task and attempt came from a path or another file, so they are no part of identity."""
    benchmark: str = ""
    """What the task id is unique within, such as `tau-bench/airline`."""
    source_id: str = ""
    """The log's own id for this run, such as a trace id. Never made from a file's name."""
    parent_source_id: str = ""
    """For a sub-agent: the `source_id` of the run that started it."""
    parent_call_id: str = ""
    agent: str = ""
    model: str = ""
    outcome: Outcome = "unknown"
    outcome_inferred: bool = False
    """The log has no verdict: the outcome was read off scores that lie from 0 to 1."""
    reward: float | None = None
    scores: dict[str, Score] = {}
    score_changes: tuple[ScoreChange, ...] = ()
    invalid: str = ""
    """Why the grader gave no real verdict: a cause that runs can share, then any `: detail`."""
    report: GraderReport = GraderReport()
    submission: str = ""
    """The final patch or answer, where the log sets it apart from the messages."""
    started_at: datetime | None = None
    usage: Usage | None = None
    """Totals, where the log reports them."""
    tools: tuple[dict[str, Any], ...] = ()
    """The agent's tool schemas, in OpenAI's shape."""
    metadata: dict[str, Any] = {}
    answer_key: dict[str, Any] = {}
    """Reference answers and grading details: for reviewers, never for a prompt or the ranker."""
    incomplete: str = ""
    """Why part of the run is known to be missing. Such runs stay out of training exports."""
    repairs: tuple[str, ...] = ()
    """What had to be changed to read the run, a sentence each."""
    events: tuple[AnyEvent, ...] = ()
    """Memory that the agent really had: compactions, recalls and reminders found in the log."""
    replays: tuple[CarriedReplay, ...] = ()
    labels: tuple[CarriedLabel, ...] = ()
    task_key: Annotated[str, msgspec.Meta(max_length=32)] = ""
    """Only a download has this and what follows. The key keeps the run on its side of a split."""
    batches: tuple[str, ...] = ()
    outcome_history: tuple[CarriedOutcomeChange, ...] = ()
