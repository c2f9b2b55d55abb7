"""Streamed completions: reading their events, adding them up, and making them from a whole one."""

import json
from collections.abc import Iterable, Iterator

from memory.files.json_values import Json, first, mapping, objects, text

DONE = b"data: [DONE]\n\n"
TEXTS = ("content", "reasoning", "reasoning_content", "refusal")


def event(data: Json) -> bytes:
    return b"data: %s\n\n" % json.dumps(data).encode()


def read_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Lines of bytes. As text, they would also be split at a U+2028 inside a string."""
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from (line.strip() for line in lines)
    yield rest.strip()


def first_choice(completion: Json) -> Json:
    return next((c for c in objects(completion.get("choices")) if not c.get("index")), {})


class Assembly:
    """The completion that a stream's chunks add up to, for its first choice."""

    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._fields: Json = {}
        self._texts: dict[str, list[str]] = {}
        self._calls: dict[str, Json] = {}

    def add(self, chunk: Json) -> None:
        self._fields |= {name: value for name, value in chunk.items() if value is not None}
        choice = first_choice(chunk)
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = mapping(choice.get("delta"))
        for name in TEXTS:
            if isinstance(delta.get(name), str):
                self._texts.setdefault(name, []).append(delta[name])
        for part in objects(delta.get("tool_calls")):
            blank = {"type": "function", "function": {"name": "", "arguments": ""}}
            call = self._calls.setdefault(call_key(part), blank)
            call |= {k: v for k, v in part.items() if v and k not in ("index", "function")}
            function = mapping(part.get("function"))
            call["function"]["name"] = call["function"]["name"] or function.get("name") or ""
            # Some servers send the arguments whole, as an object.
            call["function"]["arguments"] += text(function.get("arguments"))

    def name_of(self, part: Json) -> str:
        return str(self._calls[call_key(part)]["function"]["name"])

    def completion(self) -> Json:
        message: Json = {"role": "assistant", "content": None}
        message |= {name: "".join(parts) for name, parts in self._texts.items() if any(parts)}
        if self._calls:
            message["tool_calls"] = list(self._calls.values())
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason}
        return self._fields | {"object": "chat.completion", "choices": [choice]}


def call_key(part: Json) -> str:
    """Servers that send each call whole may leave its index out."""
    return text(first(part, "index", "id"))


def as_stream(completion: Json) -> Iterator[bytes]:
    choices = []
    for choice in objects(completion.get("choices")):
        delta = dict(mapping(choice.get("message")))
        if calls := objects(delta.get("tool_calls")):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        choices.append({k: v for k, v in choice.items() if k != "message"} | {"delta": delta})
    yield event(completion | {"object": "chat.completion.chunk", "choices": choices})
    yield DONE
