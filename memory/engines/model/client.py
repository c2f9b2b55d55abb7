"""Calls a chat model, within a cache, a token cap and a limit on concurrent requests."""

import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

import msgspec
from msgspec.structs import replace

from memory.engines.model.faults import CapReached, ModelError, forbid_hopeless_retry, status_error
from memory.engines.model.spec import ModelSpec
from memory.engines.model.wire import ChatMessage, Reply, first_reply, read_completion, to_wire
from memory.tokens import MESSAGE_OVERHEAD, estimate_tokens

if TYPE_CHECKING:
    from openai import OpenAI

__all__ = ["CapReached", "ChatClient", "ModelError", "ModelSpec", "Reply", "TokenCap", "to_wire"]

CONNECT_SECONDS = 10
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
                raise CapReached(
                    f"The next call could pass the cap of {self.limit:,} tokens. "
                    "Raise the cap to go on."
                )
            self.spent += tokens

    def settle(self, reserved: int, spent: int) -> None:
        with self._lock:
            self.spent += spent - reserved


class ChatClient:
    """Safe to share between threads. Raises `ModelError` or `CapReached`."""

    def __init__(
        self, spec: ModelSpec, cache: ReplyCache | None = None, cap: Cap | None = None
    ) -> None:
        self.spec = spec
        self.cache = cache
        self.cap = cap or TokenCap()

    def complete(
        self,
        messages: Sequence[ChatMessage],
        *,
        tools: Sequence[dict[str, Any]] = (),
        temperature: float = 0.3,
        max_tokens: int = 1024,
        seed: int | None = None,
        check: Callable[[Reply], object] | None = None,
    ) -> Reply:
        """One reply. `check` raises `ModelError` for a reply that must not reach the cache."""
        request = {
            "model": self.spec.model,
            "messages": list(messages),
            "temperature": temperature,
            self.spec.max_tokens_field: self.spec.max_output_tokens or max_tokens,
            **({"tools": list(tools)} if tools else {}),
            **({} if seed is None else {"seed": seed}),
            **self.spec.parameters,
        }
        key = digest([self.spec.url, request])
        if self.cache is not None and (known := self.cache.get(key)):
            return replace(known, cached=True)
        reply = self._ask(request)
        if check:
            check(reply)
        if self.cache is not None:
            self.cache[key] = reply
        return reply

    def sample(
        self,
        messages: Sequence[ChatMessage],
        count: int,
        *,
        temperature: float = 1.0,
        seed: int = 0,
        **options: Any,
    ) -> list[Reply | ModelError]:
        """Several replies to one prompt, as separate requests: many servers ignore `n`."""

        def one(index: int) -> Reply | ModelError:
            try:
                return self.complete(
                    messages, temperature=temperature, seed=seed + index, **options
                )
            except ModelError as error:
                return error

        with ThreadPoolExecutor(self.spec.concurrency) as pool:
            return list(pool.map(one, range(count)))

    def _ask(self, request: dict[str, Any]) -> Reply:
        sent = prompt_tokens(request["messages"], request.get("tools", ()))
        if self.spec.context_tokens and sent > self.spec.context_tokens:
            raise ModelError(
                "overflow",
                f"The prompt has about {sent:,} tokens and the model's context holds "
                f"{self.spec.context_tokens:,}. Use smaller pages.",
            )
        reserved, spent = sent + request[self.spec.max_tokens_field], 0
        self.cap.reserve(reserved)
        try:
            body, latency_ms = self._post(request)
            completion = read_completion(body)
            usage = completion.usage
            read = (usage and usage.prompt_tokens) or sent
            written = (usage and usage.completion_tokens) or completion.estimated_tokens
            spent = read + written
        finally:
            self.cap.settle(reserved, spent)
        if self.spec.detect_truncation and SMALLEST_CONTEXT <= read < sent / 2:
            raise ModelError(
                "truncated",
                f"The server read {read:,} tokens of a prompt of about {sent:,}, so it dropped "
                "the rest. Raise its context length, or use smaller pages.",
            )
        reply = first_reply(completion)
        return replace(reply, prompt_tokens=read, completion_tokens=written, latency_ms=latency_ms)

    def _post(self, request: dict[str, Any]) -> tuple[bytes, int]:
        import openai

        spec = self.spec
        server, slots = _connect(spec.url, spec.key, spec.concurrency)
        server = server.with_options(
            timeout=openai.Timeout(spec.timeout_seconds, connect=CONNECT_SECONDS),
            max_retries=spec.retries,
        )
        try:
            with slots:
                started = time.monotonic()
                body = server.post("/chat/completions", body=request, cast_to=bytes)
                return body, round((time.monotonic() - started) * 1000)
        except openai.APIStatusError as error:
            said = error.response.text
            raise status_error(
                error.status_code, said.replace(spec.key, "[key]") if spec.key else said
            ) from error
        except openai.APITimeoutError as error:
            reason = f"The model gave no reply in {spec.timeout_seconds:g} seconds."
            raise ModelError("timeout", reason) from error
        except openai.APIConnectionError as error:
            reason = (
                f"The server of {spec.model} cannot be reached. Check its URL and that it runs."
            )
            raise ModelError("unreachable", reason) from error


_connecting = threading.Lock()


def _connect(url: str, key: str, concurrency: int) -> tuple["OpenAI", threading.Semaphore]:
    """One pool and one limit for each server, however many clients a process makes."""
    with _connecting:
        return _connection(url, key, concurrency)


@cache
def _connection(url: str, key: str, concurrency: int) -> tuple["OpenAI", threading.Semaphore]:
    import openai

    http = openai.DefaultHttpxClient(event_hooks={"response": [forbid_hopeless_retry]})
    # Without a key of our own, the client would send OPENAI_API_KEY to whatever server this is.
    server = openai.OpenAI(base_url=url, api_key=key or "none", http_client=http)
    return server, threading.Semaphore(concurrency)


def prompt_tokens(messages: Sequence[ChatMessage], tools: Sequence[dict[str, Any]] = ()) -> int:
    parts = [*tools, *(message.get(f) for message in messages for f in ("content", "tool_calls"))]
    texts = (p if isinstance(p, str) else msgspec.json.encode(p).decode() for p in parts if p)
    return sum(map(estimate_tokens, texts)) + MESSAGE_OVERHEAD * len(messages)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
