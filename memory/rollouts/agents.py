"""The agent of a rollout. It is frozen, and keeps nothing between turns."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from memory.errors import Refused
from memory.llm.client import ChatClient, ChatRequest, Item, ModelError, Reply, Shape
from memory.llm.wire import to_its_provider, with_note_attached
from memory.transcript import Message

REPLY_TOKENS = 4_096


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def act(self, context: Sequence[Message], tools: Sequence[dict[str, Any]], seed: int) -> Reply:
        """The next message, from the context alone. May raise `ModelError`."""


class ModelAgent:
    def __init__(
        self, client: ChatClient, temperature: float = 0.7, keep_temperature: bool = False
    ) -> None:
        self.client = client
        self.temperature = temperature
        self._keep_temperature = keep_temperature

    @property
    def name(self) -> str:
        return self.client.spec.model

    def act(self, context: Sequence[Message], tools: Sequence[dict[str, Any]], seed: int) -> Reply:
        # With no tools on offer, the last message is the request for a plan, which stands alone.
        follows_result = tools and len(context) > 1 and context[-2].role == "tool"
        return self.client.complete(
            to_its_provider(with_note_attached(context) if follows_result else context),
            tools=tools,
            temperature=self.temperature,
            keep_temperature=self._keep_temperature,
            max_tokens=REPLY_TOKENS,
            seed=seed,
        )


class StrictClient(ChatClient):
    """Stops the work when the server fails or rejects a call. Memory would carry on without the
    call, and the experiment would then measure the fault."""

    def __init__(self, client: ChatClient) -> None:
        super().__init__(client.spec)
        self._client, self.dialect = client, client.dialect

    def answer(self, request: ChatRequest) -> Reply:
        try:
            return self._client.answer(request)
        except ModelError as error:
            if error.is_outage or error.fault == "rejected":
                raise Refused(str(error)) from error
            raise

    def map(self, call: Callable[[Item], Shape], items: Iterable[Item]) -> list[Shape]:
        return self._client.map(call, items)
