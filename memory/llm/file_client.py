"""A client that calls no server: requests go out in a file, and replies come back in another.

Work that uses it is simply done again once replies have come. Each pass gets further, since the
calls that were answered now return.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from memory.llm.batch_format import Returned
from memory.llm.client import ChatClient, ChatRequest, Item, Shape
from memory.llm.faults import ModelError, Pending, status_error
from memory.llm.reply import Reply
from memory.llm.spec import ModelSpec

MAX_TRIES = 3


class Replies(NamedTuple):
    """All that has come back for one request, oldest first."""

    returned: Sequence[Returned] = ()
    earlier: int = 0
    """How many of the first came for other jobs."""
    rejected: int = 0
    """How many of the first are known to be of no use."""


class Outbox(Protocol):
    def replies(self, key: str) -> Replies: ...

    def reject(self, key: str, errors: Sequence[ModelError]) -> None:
        """Note why the request's first replies are of no use, an error for each."""

    def add(self, key: str, body: dict[str, Any], prompt_tokens: int, most_tokens: int) -> None:
        """Put the request in the next file. May raise `CapReached`."""

    def refusals(self) -> Iterable[str]:
        """What the model's server has said of the requests that it would not take."""


class FileClient(ChatClient):
    """Raises `Pending` for a call that has no reply yet."""

    def __init__(self, spec: ModelSpec, outbox: Outbox) -> None:
        super().__init__(spec)
        self._outbox = outbox
        # A round can take a day, so none is spent on finding out that the model thinks.
        self.dialect.thinks = not spec.context_tokens
        for said in outbox.refusals():
            self.dialect.learn("rejected", said)

    def answer(self, request: ChatRequest) -> Reply:
        replies, errors = self._outbox.replies(request.key), []
        reply = None
        for returned in replies.returned:
            try:
                reply = self._read_returned(request, returned)
                break
            except ModelError as error:
                self.dialect.learn(error.fault, str(error))
                errors.append(error)
        if len(errors) > replies.rejected:
            self._outbox.reject(request.key, errors)
        if reply:
            return replace(reply, cached=len(errors) < replies.earlier)
        own = [error for error in errors[replies.earlier :] if not error.is_outage]
        if own and (len(own) >= MAX_TRIES or _is_final(request, own[-1])):
            raise own[-1]
        body = self._outgoing(request, self._fitted(request))
        self._outbox.add(request.key, body, request.prompt_tokens, self._most_tokens(request, body))
        raise Pending

    def map(self, call: Callable[[Item], Shape], items: Iterable[Item]) -> list[Shape]:
        """In order, so that the same work gives the same file."""
        return together(partial(call, item) for item in items)

    def _read_returned(self, request: ChatRequest, returned: Returned) -> Reply:
        if returned.status != 200:
            raise status_error(returned.status, returned.body)
        return self._read(request, returned.body)


def together(steps: Iterable[Callable[[], Shape]]) -> list[Shape]:
    """Take every step before waiting for a reply, so that all their calls go in one file."""
    answers, stops = [], []
    for step in steps:
        try:
            answers.append(step())
        except (Pending, ModelError) as stop:
            stops.append(stop)
    if stops:
        raise next((stop for stop in stops if isinstance(stop, Pending)), stops[0])
    return answers


def _is_final(request: ChatRequest, error: ModelError) -> bool:
    """A call without a check is a sample of what the model does. To ask again until it does well
    would flatter it."""
    return error.fault == "overflow" or (request.check is None and error.fault != "rejected")
