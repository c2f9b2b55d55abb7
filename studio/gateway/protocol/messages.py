"""Anthropic's Messages."""

from collections.abc import Iterator, Sequence
from typing import Any

from memory.errors import Refused
from memory.files.json_values import Json, as_list, at, count, mapping, objects, text, unpacked
from memory.formats.messages.message import read_message
from memory.transcript import Message, Role
from studio.gateway.protocol.interface import ApiProtocol, Assembly, Entry, Piece, as_one, extended

VERSION = "2023-06-01"
THINKING = ("thinking", "redacted_thinking")
ATTRIBUTION = "x-anthropic-billing-header:"
ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class AnthropicMessages(ApiProtocol):
    path = "messages"
    system_field = "system"
    signs_history = True

    def split(self, items: list[Json]) -> list[Entry]:
        """A user's message holds the results of all calls, and then any words of the user's."""
        entries = []
        for number, said in enumerate(items):
            content = said.get("content")
            if said.get("role") not in ("user", "assistant", "system"):
                raise Refused(f"messages.{number}.role must be `user` or `assistant`.")
            if not isinstance(content, str | list):
                raise Refused(f"messages.{number}.content must be a string or a list of blocks.")
            if said["role"] != "user" or isinstance(content, str) or len(content) < 2:
                entries.append([said])
                continue
            results = next((n for n, b in enumerate(content) if not _is_result(b)), len(content))
            entries += [[said | {"content": [block]}] for block in content[:results]]
            if content[results:]:
                entries.append([said | {"content": content[results:]}])
        return entries

    def join(self, entries: Sequence[Entry]) -> list[Json]:
        items: list[Json] = []
        for said in super().join(entries):
            follows_result = items and items[-1]["role"] == "user" and _ends_in_result(items[-1])
            if said["role"] == "user" and follows_result:
                items[-1] = items[-1] | {"content": items[-1]["content"] + _blocks(said)}
            else:
                items.append(said)
        return items

    def role(self, entry: Entry) -> Role:
        [said] = entry
        return "tool" if said["content"] and _is_result(said["content"][0]) else said["role"]

    def read(self, entry: Entry, index: int = 0) -> Message:
        [said] = entry
        # Claude Code opens its system prompt with a line for billing, which may change at any call.
        if said["role"] == "system" and text(at(said, "content", 0, "text")).startswith(
            ATTRIBUTION
        ):
            said = said | {"content": said["content"][1:]}
        return as_one(read_message(said, index))

    def tool(self, function: Json) -> Json:
        named = {name: function[name] for name in ("name", "description")}
        return named | {"input_schema": function["parameters"]}

    def result(self, message: Message) -> Entry:
        block = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.content}
        return [{"role": "user", "content": [block | {"is_error": message.is_error}]}]

    def with_note(self, entry: Entry, note: str) -> Entry:
        *before, last = _blocks(entry[0]) or [None]
        found_tools = any(b.get("type") == "tool_reference" for b in objects(at(last, "content")))
        if _is_result(last) and not found_tools:  # No text may stand beside a tool's reference.
            content: Any = [*before, last | {"content": extended(last.get("content"), note)}]
        else:
            content = extended(_blocks(entry[0]), note)
        return [entry[0] | {"content": content}]

    def shortened(self, entry: Entry, shown: Message, whole: Message) -> Entry:
        arguments = {call.id: call.arguments for call in shown.tool_calls}
        is_cut, words = shown.content != whole.content, [shown.content]
        blocks = []
        for block in objects(_blocks(entry[0])):
            if _is_result(block) and is_cut:
                blocks.append(block | {"content": shown.content})
            elif block.get("type") == "text" and is_cut:
                blocks += [block | {"text": words.pop()}] if words else []
            elif block.get("type") == "tool_use" and text(block.get("id")) in arguments:
                blocks.append(block | {"input": arguments[block["id"]]})
            else:
                blocks.append(block)
        return [entry[0] | {"content": blocks}]

    def without_thinking(self, entry: Entry) -> Entry:
        blocks = _blocks(entry[0])
        kept = [block for block in blocks if at(block, "type") not in THINKING]
        if len(kept) == len(blocks):
            return entry
        return [entry[0] | {"content": kept}] if kept else []

    def defines_tools(self, entry: Entry) -> bool:
        blocks = objects(entry[0]["content"]) if entry[0]["role"] == "system" else []
        return any(text(block.get("type")).startswith("tool_") for block in blocks)

    def reply(self, completion: Json) -> Entry:
        return [{"role": "assistant", "content": objects(completion.get("content"))}]

    def without_calls(self, completion: Json, tool: str) -> Json:
        blocks = objects(completion.get("content"))
        kept = [b for b in blocks if (b.get("type"), b.get("name")) != ("tool_use", tool)]
        return completion | {"content": kept}

    def assembly(self) -> Assembly:
        return MessageAssembly()

    def events(self, completion: Json) -> Iterator[Json]:
        stop = {name: completion.get(name) for name in ("stop_reason", "stop_sequence")}
        opening: Json = completion | dict.fromkeys(stop) | {"content": []}
        yield {"type": "message_start", "message": opening}
        for index, block in enumerate(objects(completion.get("content"))):
            empty, deltas = _in_deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": stop, "usage": mapping(completion.get("usage"))}
        yield {"type": "message_stop"}

    def error(self, status: int, message: str, code: str | None = None) -> Json:
        kind = ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def headers(self, key: str) -> dict[str, str]:
        # Anthropic reads `x-api-key`; servers that copy its protocol often read only the other.
        keys = {"x-api-key": key, **super().headers(key)} if key else {}
        return {"anthropic-version": VERSION, **keys}


class MessageAssembly(Assembly):
    """Its numbered parts are content blocks."""

    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._inputs: dict[int, str] = {}

    def add(self, event: Json) -> list[Piece]:
        part, delta = count(event.get("index")), mapping(event.get("delta"))
        match event.get("type"):
            case "message_start":
                self._message = mapping(event.get("message"))
            case "content_block_start" if part is not None:
                block = self._blocks[part] = dict(mapping(event.get("content_block")))
                if block.get("type") == "tool_use":
                    self.tools[part] = text(block.get("name"))
            case "content_block_delta" if part is not None and part in self._blocks:
                self._add_delta(part, delta)
            case "message_delta":
                counts = {k: v for k, v in mapping(event.get("usage")).items() if v is not None}
                usage = mapping(self._message.get("usage")) | counts
                self._message, self.ended = self._message | delta | {"usage": usage}, True
            case "message_stop":
                self.ended = True
        return [Piece(event, part)]

    def _add_delta(self, part: int, delta: Json) -> None:
        block = self._blocks[part]
        for name, value in delta.items():
            if name == "partial_json":
                self._inputs[part] = self._inputs.get(part, "") + text(value)
            elif name == "citation":
                block["citations"] = [*as_list(block.get("citations")), value]
            elif name != "type" and isinstance(value, str):
                block[name] = text(block.get(name)) + value

    def completion(self) -> Json:
        inputs = {part: {"input": mapping(unpacked(s))} for part, s in self._inputs.items() if s}
        blocks = [block | inputs.get(part, {}) for part, block in self._blocks.items()]
        return self._message | {"content": blocks}

    def fitted(self, event: Json, part: int | None, hidden: str) -> Json | None:
        if event.get("type") == "message_start" and self._message:
            return None
        return event if part is None else event | {"index": part}


def _is_result(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "tool_result"


def _ends_in_result(said: Json) -> bool:
    return bool(said["content"]) and _is_result(said["content"][-1])


def _blocks(said: Json) -> list[Any]:
    content = said["content"]
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return as_list(content)


def _in_deltas(block: Json) -> tuple[Json, list[Json]]:
    """The fields that are empty when a block starts, and the deltas that fill them."""
    if "input" in block:
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": text(block["input"])}]
    names = [name for name in ("text", "thinking", "signature") if name in block]
    return dict.fromkeys(names, ""), [{"type": f"{n}_delta", n: block[n]} for n in names]
