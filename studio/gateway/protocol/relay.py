"""Carries one request to the model and its answer back, with any memory calls in between."""

import json
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from memory.files.json_values import Json
from memory.transcript import Message
from studio.gateway.protocol.interface import ApiProtocol, Assembly, Piece
from studio.gateway.protocol.steering import Recorder, reply_of
from studio.gateway.protocol.upstream import GatewayError, Upstream, explained, passed_headers

if TYPE_CHECKING:
    import httpx

KEEP_ALIVE_SECONDS = 5

Commit = Callable[[Json, bool], None]
"""Stores the completion that the agent gets, and is told whether that is a turn."""


class Relay:
    """Making one sends the request, so that an error can still become the response's status.

    Whole or streamed, it asks the model until the recorder takes a reply.
    """

    def __init__(self, upstream: Upstream, recorder: Recorder, commit: Commit) -> None:
        self._upstream, self._recorder, self._commit = upstream, recorder, commit
        self._protocol = recorder.request.protocol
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
            reply = self._reply(completion)
            if reply is None and self._protocol.is_error(completion):  # It came with HTTP 200.
                return _object(self._upstream.without_key(body))
            if reply is None or self._recorder.take(reply, completion):
                break
            self._response = self._send()
        if reply and any(call.name == self._recorder.tool for call in reply.tool_calls):
            completion = self._protocol.without_calls(completion, self._recorder.tool)
        self._commit(completion, reply is not None)
        return completion

    def stream(self) -> Iterator[bytes]:
        try:
            yield from self._stream()
        except GatewayError as error:
            yield self._protocol.encode(error.event(self._protocol))
        finally:
            self.close()

    def _stream(self) -> Iterator[bytes]:
        outlet = _Outlet(self._protocol, self._recorder.tool)
        while True:
            written = outlet.next_reply()
            with closing(self), explained():
                held = yield from self._forward(written, outlet)
            completion = written.completion()
            reply = self._reply(completion)
            if reply is None or self._recorder.take(reply, completion):
                break
            self._response = self._send()
        ending = b"".join(map(outlet.release, held))
        # Before the last events, since they let the agent send its next request.
        self._commit(outlet.given.completion(), reply is not None)
        yield ending + self._protocol.end_of_stream

    def _forward(self, written: Assembly, outlet: "_Outlet") -> Generator[bytes, None, list[Piece]]:
        """Pass on one reply's events as they come, up to its end or a part that must be held.
        Returns the rest."""
        held: list[Piece] = []
        last_sent = time.monotonic()
        for line in _lines(self._response.iter_bytes()):
            if line.startswith(b":"):
                yield line + b"\n\n"
            if not line.startswith(b"data:"):
                continue
            if (data := line[5:].strip()) == b"[DONE]":
                return held
            if self._protocol.is_error(event := _object(data)):
                raise GatewayError(502, body=self._upstream.without_key(data), is_event=True)
            for piece in written.add(event):
                tool = None if piece.part is None else written.tools.get(piece.part)
                if held or written.ended or self._recorder.holds(tool):
                    held.append(piece)
                else:
                    yield outlet.release(piece)
            if held and time.monotonic() - last_sent > KEEP_ALIVE_SECONDS:
                last_sent = time.monotonic()
                yield b": the model is writing\n\n"
        if not written.ended:
            raise GatewayError(502, "The model server's stream ended early.")
        return held

    def _send(self) -> "httpx.Response":
        try:
            return self._upstream.send(self._recorder.body())
        except GatewayError as error:
            if error.status in (400, 422, 500) and self._recorder.mend(error.body.lower()):
                return self._upstream.send(self._recorder.body())
            raise

    def _reply(self, completion: Json) -> Message | None:
        """None for an empty reply. It is no turn, so the agent can simply ask again."""
        reply = reply_of(self._protocol, completion)
        return reply if reply.content.strip() or reply.tool_calls else None


class _Outlet:
    """Makes one stream for the agent out of the model's replies, without their memory calls."""

    def __init__(self, protocol: ApiProtocol, hidden: str) -> None:
        self.given = protocol.assembly()
        self._protocol, self._hidden = protocol, hidden
        self._written = protocol.assembly()
        self._earlier_parts = 0
        self._parts: dict[int, int] = {}

    def next_reply(self) -> Assembly:
        self._earlier_parts += len(self._parts)
        self._written, self._parts = self._protocol.assembly(), {}
        return self._written

    def release(self, piece: Piece) -> bytes:
        event, part = piece
        if part is not None:
            if self._hidden and self._written.tools.get(part) == self._hidden:
                return b""
            part = self._parts.setdefault(part, self._earlier_parts + len(self._parts))
        if (fitted := self.given.fitted(event, part, self._hidden)) is None:
            return b""
        self.given.add(fitted)
        return self._protocol.encode(fitted)


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Lines of bytes. As text, they would also be split at a U+2028 inside a string."""
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from (line.strip() for line in lines)
    yield rest.strip()


def _object(data: bytes) -> Json:
    try:
        parsed = json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise GatewayError(502, "The model server's answer is not a JSON object.")
    return parsed
