"""The agent of a rollout. It is frozen, and keeps nothing between turns."""

from collections.abc import Sequence
from typing import Any, Protocol

from memory.errors import Refused
from memory.llm.client import ChatClient, ModelError, Reply, to_wire
from memory.transcript import Message

REPLY_TOKENS = 4_096


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def act(self, context: Sequence[Message], tools: Sequence[dict[str, Any]], seed: int) -> Reply:
        """The next message, from the context alone. May raise `ModelError`."""


class ModelAgent:
    def __init__(self, client: ChatClient, temperature: float = 0.7) -> None:
        self.client = client
        self.temperature = temperature

    @property
    def name(self) -> str:
        return self.client.spec.model

    def act(self, context: Sequence[Message], tools: Sequence[dict[str, Any]], seed: int) -> Reply:
        return self.client.complete(
            to_wire(context),
            tools=tools,
            temperature=self.temperature,
            max_tokens=REPLY_TOKENS,
            seed=seed,
        )


class StrictClient(ChatClient):
    """Stops the work when the server fails. Memory would carry on without the call, and the
    experiment would then measure the outage."""

    def complete(self, *arguments: Any, **options: Any) -> Reply:
        try:
            return super().complete(*arguments, **options)
        except ModelError as error:
            if error.is_outage:
                raise Refused(str(error)) from error
            raise
