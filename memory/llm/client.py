"""Calls a chat model, within a cache, a token cap and a limit on concurrent requests."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from memory.llm.connection import post
from memory.llm.dialect import Dialect
from memory.llm.faults import CapReached, ModelError
from memory.llm.reply import Reply
from memory.llm.schemas import read_json, response_format
from memory.llm.scrubbing import scrubbed_messages
from memory.llm.spec import ModelSpec
from memory.llm.wire import ChatMessage, check_whole, first_reply, read_completion, to_wire
from memory.text.tokens import MESSAGE_OVERHEAD, estimate_tokens

__all__ = ["CapReached", "ChatClient", "ModelError", "ModelSpec", "Reply", "TokenCap", "to_wire"]

Item = TypeVar("Item")
Shape = TypeVar("Shape")
Check = Callable[[Reply], object]
Meter = Callable[[Reply, bool], None]
"""Told of each call that was sent: what came back, and whether the call failed."""

# No server's context is smaller, so a lower count is a server that does not really count.
SMALLEST_CONTEXT = 500


class ReplyCache(Protocol):
    """Replies by a hash of their request. A `dict` will do."""

    def get(self, key: str, /) -> Reply | None: ...
    def __setitem__(self, key: str, reply: Reply, /) -> None: ...


class Cap(Protocol):
    def reserve(self, tokens: int) -> None:
        """Set aside the most that a call can spend, or raise `CapReached`."""

    def settle(self, reserved: int, spent: int) -> None:
        """Replace a reservation with what the call did spend."""


class TokenCap:
    """A cap for the threads of one process. Without a limit it only counts."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.spent = 0
        self._lock = threading.Lock()

    def reserve(self, tokens: int) -> None:
        with self._lock:
            if self.limit is not None and self.spent + tokens > self.limit:
                raise CapReached(self.limit)
            self.spent += tokens

    def settle(self, reserved: int, spent: int) -> None:
        with self._lock:
            self.spent += spent - reserved


@dataclass(frozen=True)
class ChatRequest:
    """A call as it was asked for, before it is scrubbed and fitted to a server."""

    key: str
    fields: dict[str, Any]
    max_tokens: int
    check: Check | None
    keep_temperature: bool

    @cached_property
    def prompt_tokens(self) -> int:
        return prompt_tokens(self.fields["messages"], self.fields.get("tools", ()))


class ChatClient:
    """Safe to share between threads. Raises `ModelError` or `CapReached`."""

    outage: ModelError | None = None
    """Why the client has given up on its server, if it has."""

    def __init__(
        self,
        spec: ModelSpec,
        cache: ReplyCache | None = None,
        cap: Cap | None = None,
        meter: Meter | None = None,
    ) -> None:
        self.spec = spec
        self.cache = cache
        self.cap = cap or TokenCap()
        self.meter = meter
        self.dialect = Dialect(spec)

    def complete(
        self,
        messages: Sequence[ChatMessage],
        *,
        tools: Sequence[dict[str, Any]] = (),
        temperature: float = 0.3,
        keep_temperature: bool = False,
        max_tokens: int = 1024,
        seed: int | None = None,
        sample: int = 0,
        shape: type | None = None,
        check: Check | None = None,
    ) -> Reply:
        """One reply. `check` raises `ModelError` for a reply that must not reach the cache.

        Calls that differ only in `sample` are sent and cached apart. A server that refuses the
        temperature is asked again without it, unless a user chose it: `keep_temperature`.
        """
        fields = {
            "model": self.spec.model,
            "messages": list(messages),
            "temperature": temperature,
            **({"tools": list(tools)} if tools else {}),
            **({} if seed is None else {"seed": seed}),
            **({"response_format": response_format(shape)} if shape else {}),
            **self.spec.parameters,
        }
        key = digest([self.spec.url, fields, *([sample] if sample else [])])
        return self.answer(ChatRequest(key, fields, max_tokens, check, keep_temperature))

    def structured(
        self,
        messages: Sequence[ChatMessage],
        shape: type[Shape],
        *,
        check: Callable[[Shape], object] = lambda answer: None,
        temperature: float = 0,
        **options: Any,
    ) -> Shape:
        """A reply read as a `Struct`. Not every server takes a schema, so the prompt must also
        ask for that JSON object."""

        def read(reply: Reply) -> Shape:
            answer = read_json(reply.text, shape, "The reply is not the JSON that was asked for")
            check(answer)
            return answer

        return read(
            self.complete(messages, shape=shape, check=read, temperature=temperature, **options)
        )

    def map(self, call: Callable[[Item], Shape], items: Iterable[Item]) -> list[Shape]:
        """For calls that do not depend on each other. All are made before an error is raised."""
        with ThreadPoolExecutor(self.spec.concurrency) as pool:
            futures = [pool.submit(call, item) for item in items]
        return [future.result() for future in futures]

    def answer(self, request: ChatRequest) -> Reply:
        if self.cache is not None and (known := self.cache.get(request.key)):
            return replace(known, cached=True)
        reply = self._send_until_accepted(request)
        if self.cache is not None:
            self.cache[request.key] = reply
        return reply

    def _send_until_accepted(self, request: ChatRequest) -> Reply:
        """Each further try differs from the one before, so there are only a few."""
        while True:
            fitted = self._fitted(request)
            body = self._outgoing(request, fitted)
            try:
                return self._send(request, body)
            except ModelError as error:
                self.dialect.learn(error.fault, str(error))
                if self._fitted(request) == fitted:
                    raise

    def _send(self, request: ChatRequest, body: dict[str, Any]) -> Reply:
        most = self._most_tokens(request, body)
        self.cap.reserve(most)
        reply, started = Reply(""), time.monotonic()
        try:
            answer, latency_ms = post(self.spec, body)
            reply = replace(self._read(request, answer), latency_ms=latency_ms)
        except ModelError as error:
            latency_ms = ceil((time.monotonic() - started) * 1000)
            reply = error.reply = replace(error.reply, latency_ms=latency_ms)
            if self.meter:
                self.meter(reply, True)
            raise
        finally:
            self.cap.settle(most, reply.prompt_tokens + reply.completion_tokens)
        if self.meter:
            self.meter(reply, False)
        return reply

    def _fitted(self, request: ChatRequest) -> dict[str, Any]:
        return self.dialect.fit(request.fields, request.max_tokens, request.keep_temperature)

    def _outgoing(self, request: ChatRequest, body: dict[str, Any]) -> dict[str, Any]:
        spec = self.spec
        if spec.context_tokens and request.prompt_tokens > spec.context_tokens:
            raise ModelError(
                "overflow",
                f"The prompt has about {request.prompt_tokens:,} tokens and the model's context "
                f"holds {spec.context_tokens:,}. Use smaller pages.",
            )
        return body | {"messages": scrubbed_messages(body["messages"])} if spec.scrub else body

    def _most_tokens(self, request: ChatRequest, body: dict[str, Any]) -> int:
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or request.max_tokens
        return request.prompt_tokens + int(limit)

    def _read(self, request: ChatRequest, answer: bytes | str) -> Reply:
        completion, sent = read_completion(answer), request.prompt_tokens
        read, written = completion.tokens(sent)
        reply = replace(first_reply(completion), prompt_tokens=read, completion_tokens=written)
        try:
            if self.spec.detect_truncation and SMALLEST_CONTEXT <= read < sent / 2:
                raise ModelError(
                    "truncated",
                    f"The server read {read:,} tokens of about {sent:,}, so it dropped the rest. "
                    "Raise its context length, or use smaller pages.",
                )
            check_whole(completion, reply)
            if request.check:
                request.check(reply)
        except ModelError as error:
            error.reply = reply
            raise
        return reply


def prompt_tokens(messages: Sequence[ChatMessage], tools: Sequence[dict[str, Any]] = ()) -> int:
    parts = [*tools, *(message.get(f) for message in messages for f in ("content", "tool_calls"))]
    texts = (p if isinstance(p, str) else msgspec.json.encode(p).decode() for p in parts if p)
    return sum(map(estimate_tokens, texts)) + MESSAGE_OVERHEAD * len(messages)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
