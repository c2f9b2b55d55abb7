"""OpenAI's chat completions, as it and the servers that copy it speak them."""

import json
from collections.abc import Iterator

from memory.files.json_values import Json, at, first, mapping, objects, text, unpacked
from memory.formats.messages.message import ROLES, read_message
from memory.transcript import Message, Role
from studio.gateway.protocol.interface import ApiProtocol, Assembly, Entry, Piece, as_one, extended

TEXTS = ("content", "reasoning", "reasoning_content", "refusal")


class ChatCompletions(ApiProtocol):
    path = "chat/completions"
    end_of_stream = b"data: [DONE]\n\n"

    def role(self, entry: Entry) -> Role:
        return ROLES.get(text(entry[0].get("role")).lower(), "user")

    def read(self, entry: Entry, index: int = 0) -> Message:
        return as_one(read_message(entry[0], index))

    def tool(self, function: Json) -> Json:
        return {"type": "function", "function": function}

    def result(self, message: Message) -> Entry:
        return [{"role": "tool", "content": message.content, "tool_call_id": message.call_id}]

    def with_note(self, entry: Entry, note: str) -> Entry:
        return [entry[0] | {"content": extended(entry[0].get("content"), note)}]

    def shortened(self, entry: Entry, shown: Message, whole: Message) -> Entry:
        said = dict(entry[0])
        if shown.content != whole.content:
            said["content"] = shown.content
        if shown.tool_calls != whole.tool_calls:
            said["tool_calls"] = [
                _with_arguments(call, short.arguments_text)
                for call, short in zip(
                    objects(said.get("tool_calls")), shown.tool_calls, strict=False
                )
            ]
        return [said]

    def reply(self, completion: Json) -> Entry:
        said = mapping(_first_choice(completion).get("message")) | {"role": "assistant"}
        if calls := objects(said.get("tool_calls")):
            said["tool_calls"] = [
                call | {"id": call.get("id") or f"call_{number}"}
                for number, call in enumerate(calls)
            ]
        return [said]

    def without_calls(self, completion: Json, tool: str) -> Json:
        choice = _first_choice(completion)
        said = choice["message"]
        kept = [c for c in objects(said.get("tool_calls")) if at(c, "function", "name") != tool]
        return completion | {"choices": [choice | {"message": said | {"tool_calls": kept}}]}

    def assembly(self) -> Assembly:
        return ChatAssembly()

    def events(self, completion: Json) -> Iterator[Json]:
        choices = []
        for choice in objects(completion.get("choices")):
            delta = dict(mapping(choice.get("message")))
            if calls := objects(delta.get("tool_calls")):
                delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
            choices.append(_without(choice, "message") | {"delta": delta})
        yield completion | {"object": "chat.completion.chunk", "choices": choices}

    def encode(self, event: Json) -> bytes:
        return f"data: {json.dumps(event)}\n\n".encode()


class ChatAssembly(Assembly):
    """Follows the first choice. Its numbered parts are its calls."""

    def __init__(self) -> None:
        super().__init__()
        self._fields: Json = {}
        self._finish_reason: str | None = None
        self._message: Json = {}
        self._calls: list[Json] = []
        self._open: dict[str, int] = {}

    def add(self, event: Json) -> list[Piece]:
        self._fields |= {name: value for name, value in event.items() if value is not None}
        choice = _first_choice(event)
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        self.ended = bool(self._finish_reason)
        delta = mapping(choice.get("delta"))
        words, calls = _without(delta, "tool_calls"), objects(delta.get("tool_calls"))
        for name, value in words.items():
            self._add_field(name, value)
        parts = [self._add_call(call) for call in calls]
        if not calls or (len(calls) == 1 and not any(words.values()) and not self.ended):
            return [Piece(event, parts[0] if parts else None)]
        bare = _without(event, "usage") | {"choices": [choice | {"finish_reason": None}]}
        return [
            Piece(_with_delta(bare, words)),
            *(
                Piece(_with_delta(bare, {"tool_calls": [call]}), part)
                for call, part in zip(calls, parts, strict=True)
            ),
            Piece(_with_delta(event, {})),
        ]

    def _add_field(self, name: str, value: object) -> None:
        """Fields that we do not know are kept too: the provider may want them back."""
        if name in TEXTS and isinstance(value, str):
            self._message[name] = text(self._message.get(name)) + value
        elif isinstance(value, list):
            blocks = self._message[name] = objects(self._message.get(name))
            for block in objects(value):
                _add_block(blocks, block)
        elif value is not None:
            self._message[name] = value

    def _add_call(self, piece: Json) -> int:
        kind, written = ("custom", "input") if piece.get("custom") else ("function", "arguments")
        body = mapping(piece.get(kind))
        key = text(first(piece, "index", "id"))  # Servers that send calls whole may give no index.
        if key not in self._open or _starts_another(piece, body, self._calls[self._open[key]]):
            self._open[key] = len(self._calls)
            self._calls.append({"type": kind})
        call = self._calls[part := self._open[key]]
        call |= {k: v for k, v in _without(piece, "index", "function", "custom").items() if v}
        if body:
            so_far = call.setdefault(kind, {"name": "", written: ""})
            so_far["name"] = so_far["name"] or text(body.get("name"))
            so_far[written] += text(body.get(written))  # It may come whole, as an object.
        self.tools[part] = text(at(first(call, "function", "custom"), "name"))
        return part

    def completion(self) -> Json:
        said = self._message | {
            "role": "assistant",
            "content": self._message.get("content") or None,
        }
        if self._calls:
            said["tool_calls"] = self._calls
        choice = {"index": 0, "message": said, "finish_reason": self._finish_reason}
        return self._fields | {"object": "chat.completion", "choices": [choice]}

    def fitted(self, event: Json, part: int | None, hidden: str) -> Json | None:
        if not (delta := mapping(_first_choice(event).get("delta"))):
            return event
        if "role" in self._message:  # Clients join every string of a delta, this one too.
            delta = _without(delta, "role")
        if part is not None:
            delta = delta | {"tool_calls": [objects(delta["tool_calls"])[0] | {"index": part}]}
        return _with_delta(event, delta)


def _starts_another(piece: Json, body: Json, call: Json) -> bool:
    """Gemini streams parallel calls under one index. Other servers repeat a call's name."""
    so_far = mapping(first(call, "function", "custom"))
    if not (body.get("name") and so_far.get("name")):
        return False
    if piece.get("id") and piece["id"] != call.get("id"):
        return True
    is_whole = isinstance(unpacked(so_far.get("arguments")), dict)
    return is_whole and (not piece.get("id") or bool(body.get("arguments")))


def _add_block(blocks: list[Json], block: Json) -> None:
    """A list such as `reasoning_details` comes in fragments, which share an index and a type."""
    texts = [name for name in ("text", "summary") if isinstance(block.get(name), str)]
    last = blocks[-1] if blocks else {}
    same = all(last.get(name) == block.get(name) for name in ("index", "type"))
    if blocks and same and "data" not in block and "index" in block:
        added = {name: text(last.get(name)) + block[name] for name in texts}
        blocks[-1] = last | {name: value for name, value in block.items() if value} | added
    else:
        blocks.append(block)


def _first_choice(completion: Json) -> Json:
    return next((c for c in objects(completion.get("choices")) if not c.get("index")), {})


def _with_delta(chunk: Json, delta: Json) -> Json:
    ours = _first_choice(chunk)
    choices = [c | {"delta": delta} if c is ours else c for c in objects(chunk.get("choices"))]
    return chunk | {"choices": choices}


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _with_arguments(call: Json, arguments: str) -> Json:
    kind, written = ("custom", "input") if call.get("custom") else ("function", "arguments")
    return call | {kind: mapping(call.get(kind)) | {written: arguments}}
