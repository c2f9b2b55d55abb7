"""The replies to a run's latest request.

An agent may send one request several times. Each is a new sample unless it is a retry. The run
shows one of them, and the others wait here until the agent's next request says which it took.
"""

from typing import Any

from msgspec import Struct

from memory.events import AnyEvent, Compaction
from memory.transcript import Message
from studio.gateway.protocol.history import Ledger, same_calls
from studio.gateway.protocol.request import AgentRequest, meaning_of, short_hash

MAX_SAMPLES = 64


class ReplySample(Struct, frozen=True, kw_only=True):
    """One reply, with all that it adds to the run."""

    digest: str
    """Of the request, whose options may differ from sample to sample."""
    idempotency_key: str
    completion: dict[str, Any]
    """What the agent was given."""
    delivered: bool
    messages: tuple[Message, ...]
    """Any rounds that called only memory, then the reply, then the results of its memory calls."""
    events: tuple[AnyEvent, ...]
    context_sizes: dict[int, int]
    ledger: Ledger

    @property
    def reply(self) -> Message:
        return next(m for m in reversed(self.messages) if m.role == "assistant")


class Checkpoint(Struct, frozen=True):
    """The run as it was before the latest request, kept while that may yet prove a side call."""

    ledger: Ledger
    position: int
    """How many messages the run had."""
    compaction: Compaction | None = None
    """What the request seemed to do to the history."""


class LatestRequest(Struct, frozen=True, omit_defaults=True):
    history: str = ""
    """A hash of the meanings of its messages."""
    position: int = 0
    """Where in the run a reply to it starts."""
    first_tries: int = 0
    """How often it was sent, retries aside."""
    samples: tuple[ReplySample, ...] = ()
    """The first is the one that the run shows."""
    checkpoint: Checkpoint | None = None

    @classmethod
    def of(
        cls, request: AgentRequest, position: int, checkpoint: Checkpoint | None = None
    ) -> "LatestRequest":
        return cls(short_hash(request.meanings()), position, 1, (), checkpoint)

    def is_repeated_by(self, request: AgentRequest) -> bool:
        return self.history == short_hash(request.meanings())

    def stored_reply(self, request: AgentRequest) -> ReplySample | None:
        """The reply that this request has had already, if it is a retry."""
        same = [sample for sample in self.samples if sample.digest == request.digest]
        if key := request.idempotency_key:
            return next((sample for sample in same if sample.idempotency_key == key), None)
        lost = next((sample for sample in same if not sample.delivered), None)
        # If a first try has got no reply, this may be its retry, and is owed a sample of its own.
        if not lost and same and request.is_marked_retry and len(self.samples) >= self.first_tries:
            return same[0]
        return lost

    def taken_by(self, request: AgentRequest) -> ReplySample | None:
        """The sample that a request goes on from. In doubt, the one that the run shows."""
        index = request.last("assistant")
        if index is None or len(self.samples) < 2:
            return next(iter(self.samples), None)
        echoed = request.message(index)
        meaning = meaning_of(echoed)

        def likeness(sample: ReplySample) -> tuple[bool, ...]:
            return (
                same_calls(sample.reply, echoed),
                sample.ledger.held[-1].meaning == meaning,
                bool(echoed.reasoning) and echoed.reasoning == sample.reply.reasoning,
            )

        return max(self.samples, key=likeness)
