"""Calls a chat model, within a cache, a token cap and a limit on concurrent requests."""

import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from memory.llm.connection import post
from memory.llm.faults import CapReached, ModelError
from memory.llm.reply import Reply
from memory.llm.spec import ModelSpec
from memory.llm.wire import ChatMessage, check_whole, first_reply, read_completion, to_wire
from memory.text.tokens import MESSAGE_OVERHEAD, estimate_tokens

__all__ = ["CapReached", "ChatClient", "ModelError", "ModelSpec", "Reply", "TokenCap", "to_wire"]

Check = Callable[[Reply], object]
Meter = Callable[[Reply, bool], None]
"""Told of each call that was sent: what came back, and whether the call failed."""

THINKING_TOKENS = 8_192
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


class ChatClient:
    """Safe to share between threads. Raises `ModelError` or `CapReached`."""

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
        self._thinks = False

    def complete(
        self,
        messages: Sequence[ChatMessage],
        *,
        tools: Sequence[dict[str, Any]] = (),
        temperature: float = 0.3,
        max_tokens: int = 1024,
        seed: int | None = None,
        check: Check | None = None,
    ) -> Reply:
        """One reply. `check` raises `ModelError` for a reply that must not reach the cache.

        Once thinking has used up `max_tokens`, this call and later ones get room for it.
        """
        request = {
            "model": self.spec.model,
            "messages": list(messages),
            "temperature": temperature,
            **({"tools": list(tools)} if tools else {}),
            **({} if seed is None else {"seed": seed}),
            **self.spec.parameters,
        }
        key = digest([self.spec.url, request])
        if self.cache is not None and (known := self.cache.get(key)):
            return replace(known, cached=True)
        had_room = self._thinks or self.spec.max_output_tokens
        try:
            reply = self._ask(request, max_tokens, check)
        except ModelError as error:
            if error.fault != "cut_off_thinking" or had_room:
                raise
            self._thinks = True
            reply = self._ask(request, max_tokens, check)
        if self.cache is not None:
            self.cache[key] = reply
        return reply

    def _ask(self, request: dict[str, Any], max_tokens: int, check: Check | None) -> Reply:
        spec = self.spec
        sent = prompt_tokens(request["messages"], request.get("tools", ()))
        if spec.context_tokens and sent > spec.context_tokens:
            raise ModelError(
                "overflow",
                f"The prompt has about {sent:,} tokens and the model's context holds "
                f"{spec.context_tokens:,}. Use smaller pages.",
            )
        limit = spec.max_output_tokens or max_tokens + self._thinks * THINKING_TOKENS
        self.cap.reserve(sent + limit)
        reply, started = Reply(""), time.monotonic()
        try:
            body, latency_ms = post(spec, {spec.max_tokens_field: limit, **request})
            completion = read_completion(body)
            usage = completion.usage
            reply = replace(
                first_reply(completion),
                prompt_tokens=(usage and usage.prompt_tokens) or sent,
                completion_tokens=(usage and usage.completion_tokens)
                or completion.estimated_tokens,
                latency_ms=latency_ms,
            )
            if spec.detect_truncation and SMALLEST_CONTEXT <= reply.prompt_tokens < sent / 2:
                raise ModelError(
                    "truncated",
                    f"The server read {reply.prompt_tokens:,} tokens of about {sent:,}, so it "
                    "dropped the rest. Raise its context length, or use smaller pages.",
                )
            check_whole(completion, reply)
            if check:
                check(reply)
        except ModelError as error:
            error.reply = replace(reply, latency_ms=ceil((time.monotonic() - started) * 1000))
            if self.meter:
                self.meter(error.reply, True)
            raise
        finally:
            self.cap.settle(sent + limit, reply.prompt_tokens + reply.completion_tokens)
        if self.meter:
            self.meter(reply, False)
        return reply


def prompt_tokens(messages: Sequence[ChatMessage], tools: Sequence[dict[str, Any]] = ()) -> int:
    parts = [*tools, *(message.get(f) for message in messages for f in ("content", "tool_calls"))]
    texts = (p if isinstance(p, str) else msgspec.json.encode(p).decode() for p in parts if p)
    return sum(map(estimate_tokens, texts)) + MESSAGE_OVERHEAD * len(messages)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
