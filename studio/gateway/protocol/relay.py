"""Carries one request to the model and its answer back, with any memory calls in between."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from msgspec.structs import replace

from memory.files.json_values import Json, at, mapping, objects, unpacked, usage_of
from memory.llm.spec import ModelSpec
from memory.text.storable import storable_value
from memory.transcript import Message
from studio.gateway.protocol import streams
from studio.gateway.protocol.chat import as_message, parse
from studio.gateway.protocol.steering import Recorder
from studio.gateway.protocol.upstream import (
    UpstreamError,
    explained,
    passed_headers,
    send,
    without_key,
)

if TYPE_CHECKING:
    import httpx

Commit = Callable[[Json], Json]
"""Stores the turn, given the completion that the agent gets. If a twin of the request was
answered first, it returns that completion instead."""


class Relay:
    """Making one sends the request, so that an error can still become the response's status."""

    def __init__(self, spec: ModelSpec, recorder: Recorder, commit: Commit) -> None:
        self._spec, self._recorder, self._commit = spec, recorder, commit
        self._response = self._send()
        self.headers = passed_headers(self._response)
        self.streams = "event-stream" in self.headers.pop("content-type", "")

    def close(self) -> None:
        self._response.close()

    def whole(self) -> Json:
        while True:
            with closing(self), explained():
                body = self._response.read()
            completion = _object(body)
            reply = _reply(completion)
            if reply is None:  # It may be an error that came with HTTP 200.
                return (
                    _object(without_key(self._spec, body)) if "error" in completion else completion
                )
            if self._recorder.take(reply):
                return self._commit(self._without_recalls(completion))
            self._response = self._send()

    def stream(self) -> Iterator[bytes]:
        try:
            yield from self._stream()
        except UpstreamError as error:
            yield streams.event(_stream_error(error))
        finally:
            self.close()

    def _stream(self) -> Iterator[bytes]:
        delivered, is_first = streams.Assembly(), True
        while True:
            written = streams.Assembly()
            with closing(self), explained():
                ending = yield from self._forward(written, delivered, is_first)
            reply = _reply(written.completion())
            if reply is None or self._recorder.take(reply):
                break
            self._response, is_first = self._send(), False
        for chunk in ending:
            delivered.add(chunk)
        if reply:
            # Before the last chunks, since they let the agent send its next request.
            self._commit(delivered.completion())
        yield from map(streams.event, ending)
        yield streams.DONE

    def _forward(
        self, written: streams.Assembly, delivered: streams.Assembly, is_first: bool
    ) -> Generator[bytes, None, list[Json]]:
        """Pass on one reply's chunks as they come, and return those from its finish onwards."""
        ending: list[Json] = []
        indexes: dict[str, int] = {}
        for line in streams.read_lines(self._response.iter_bytes()):
            if line.startswith(b":"):
                yield line + b"\n\n"
            if not line.startswith(b"data:"):
                continue
            if (data := line[5:].strip()) == b"[DONE]":
                return ending
            chunk = _object(data)
            if chunk.get("error"):
                raise UpstreamError(502, without_key(self._spec, data), {})
            written.add(chunk)
            delta = mapping(streams.first_choice(chunk).get("delta"))
            if not is_first:
                delta.pop("role", None)  # Clients join every string of a delta, this one too.
            if parts := objects(delta.get("tool_calls")):
                delta["tool_calls"] = [
                    part | {"index": indexes.setdefault(streams.call_key(part), len(indexes))}
                    for part in parts
                    if not self._is_recall(written.name_of(part))
                ] or None
            if written.finish_reason:
                ending.append(chunk)
            else:
                delivered.add(chunk)
                yield streams.event(chunk)
        if not written.finish_reason:
            raise UpstreamError.saying(502, "The model server's stream ended early.")
        return ending

    def _send(self) -> "httpx.Response":
        try:
            return send(self._spec, self._recorder.body())
        except UpstreamError as error:
            about_tools = error.status in (400, 422, 500) and b"tool" in error.body.lower()
            if about_tools and self._recorder.withdraw_tool():
                return send(self._spec, self._recorder.body())
            raise

    def _is_recall(self, name: object) -> bool:
        return bool(name) and name == self._recorder.tool

    def _without_recalls(self, completion: Json) -> Json:
        message = streams.first_choice(completion)["message"]
        if calls := objects(message.get("tool_calls")):
            kept = [call for call in calls if not self._is_recall(at(call, "function", "name"))]
            message["tool_calls"] = kept
        return completion


def _object(data: bytes) -> Json:
    try:
        parsed = parse(data)
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise UpstreamError.saying(502, "The model server's answer is not a chat completion.")
    return parsed


def reply_of(completion: Json) -> Message:
    said = mapping(streams.first_choice(completion).get("message"))
    message = as_message(storable_value(said) | {"role": "assistant"})
    calls = (replace(c, id=c.id or f"call_{n}") for n, c in enumerate(message.tool_calls))
    return replace(message, tool_calls=tuple(calls), usage=usage_of(completion.get("usage")))


def _reply(completion: Json) -> Message | None:
    """None for an empty reply. It is no turn, so the agent can simply ask again."""
    reply = reply_of(completion)
    return reply if reply.content.strip() or reply.tool_calls else None


def _stream_error(error: UpstreamError) -> Json:
    body = error.body.decode(errors="replace")
    return {"error": at(unpacked(body), "error") or {"message": body}}
