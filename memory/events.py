"""What memory does during a run, as immutable events. They are stored, so fields only get added."""

from typing import Literal

from msgspec import Struct

Origin = Literal["recorded", "replayed", "asked"]
Forgetting = Literal["requirement", "fact", "repeat", "diagnosis", "entity"]
Layer = Literal["knowledge", "procedural"]


class ModelCall(Struct, frozen=True, omit_defaults=True):
    """One request to a model. Its prompt is rebuilt from the template, the turns and the events."""

    template: str
    """The prompt's name and version, such as `cue/1`."""
    reply: str
    prompt_hash: str = ""
    """Proves that a rebuilt prompt is the one that was sent."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    latency_ms: int = 0
    cached: bool = False


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    turn: int
    """The event stands before this turn, and was computed from earlier turns alone."""
    cites: tuple[int, ...] = ()
    """The turns that its text came from."""
    calls: tuple[ModelCall, ...] = ()

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Page(Event, frozen=True, kw_only=True, tag="page"):
    """Consecutive turns that left the context, and the cue that stays for them."""

    number: int
    first_turn: int
    last_turn: int
    tokens: int
    cue: str
    """Empty when the call for it failed. The page can still be recalled."""
    span: tuple[int, int] | None = None
    """For a part of one oversized turn: its range of characters in the turn's page text."""


class Caveat(Struct, frozen=True):
    kind: Literal["thin", "conflict", "not_covered"]
    text: str


class Passage(Struct, frozen=True):
    """Words that a recall took from a turn, so that they can be highlighted there."""

    turn: int
    quote: str


class Recall(Event, frozen=True, kw_only=True, tag="recall"):
    intent: str
    pages: tuple[int, ...]
    text: str
    generated: bool = False
    """The engine formed the intent. Otherwise the agent or a reviewer wrote it."""
    caveats: tuple[Caveat, ...] = ()
    passages: tuple[Passage, ...] = ()
    drafts: tuple[str, ...] = ()
    """The text after each page of the fold but the last. Each is part of the next step's prompt."""
    max_tokens: int = 0
    """The length that the engine was allowed."""


class BankOperation(Struct, frozen=True, omit_defaults=True):
    action: Literal["update_status", "save_knowledge", "save_procedural", "delete"]
    content: str = ""
    entry_id: str = ""
    cites: tuple[int, ...] = ()
    error: str = ""
    """Why the operation changed nothing, such as an unknown id."""


class BankUpdate(Event, frozen=True, kw_only=True, tag="bank"):
    operations: tuple[BankOperation, ...]


class Intervention(Event, frozen=True, kw_only=True, tag="intervention"):
    text: str | None = None
    """The reminder, or None for silence."""
    forgetting: Forgetting | None = None
    entries: tuple[str, ...] = ()
    """The ids of the bank entries that ground the reminder."""
    held_back: str = ""
    """In a live run: the reply that this reminder stopped. The agent was then asked again."""


class Compaction(Event, frozen=True, kw_only=True, tag="compaction"):
    """Turns that were dropped from the context, and the summary that replaced them."""

    first_turn: int
    last_turn: int
    summary: str = ""
    tokens_before: int | None = None
    tokens_after: int | None = None
    known: bool = True
    """False where the log does not tell what was dropped. The turns are then those at risk."""
    position: int | None = None
    """How many messages the run had by then. Without it, whole turns were dropped."""
    kept: tuple[int, ...] = ()
    """The positions, among the run's messages, of the earlier ones that stayed."""


class Blocker(Event, frozen=True, kw_only=True, tag="blocker"):
    """The turn before this event gave a final answer while these caveats were open."""

    caveats: tuple[Caveat, ...]


class Failure(Event, frozen=True, kw_only=True, tag="failure"):
    """A memory call that failed, came back empty or was cut off. It is never read as silence."""

    stage: str
    reason: str
    attempt: Recall | None = None
    """For a recall: its intent and pages, and the drafts of the steps that were done."""


AnyEvent = Page | Recall | BankUpdate | Intervention | Compaction | Blocker | Failure
