"""OpenAI's Responses."""

from collections.abc import Iterator
from itertools import groupby

from memory.errors import Refused
from memory.files.json_values import Json, at, first, mapping, objects, text
from memory.formats.messages.conversation import is_item, read_entry
from memory.formats.messages.message import ROLES
from memory.transcript import Message, Role
from studio.gateway.protocol.interface import ApiProtocol, Assembly, Entry, Piece, as_one, extended

OPENING = ("response.created", "response.queued", "response.in_progress")
CLOSING = ("response.completed", "response.incomplete")
UNREAD = ("item_reference", "mcp_list_tools", "mcp_approval_request")
"""Items of a reply that hold none of its words or calls."""
WRITTEN_AS = {"function_call": "arguments", "custom_tool_call": "input"}


class Responses(ApiProtocol):
    path = "responses"
    history_field = "input"
    system_field = "instructions"
    previous_field = "previous_response_id"

    def items(self, fields: Json) -> list[Json]:
        for name in ("conversation", "background"):
            if fields.get(name):
                raise Refused(
                    f"With `{name}`, part of the run would stay with the provider, where memory "
                    "cannot reach it. Leave it out, and send the history or `previous_response_id`."
                )
        if isinstance(asked := fields.get("input"), str):
            return [{"role": "user", "content": asked}]
        return [] if asked is None else super().items(fields)

    def split(self, items: list[Json]) -> list[Entry]:
        """The items of one reply stay together: a call is refused without its reasoning."""
        entries: list[Entry] = []
        for role, group in groupby(items, _role):
            together = list(group)
            entries += [together] if role == "assistant" else [[item] for item in together]
        return entries

    def tools(self, fields: Json) -> list[Json]:
        """Codex lists its tools in the input, and in namespaces."""
        lists = [fields, *(i for i in objects(fields.get("input")) if self.defines_tools([i]))]
        listed = (tool for each in lists for tool in objects(each.get("tools")))
        return [inner for tool in listed for inner in objects(tool.get("tools")) or [tool]]

    def role(self, entry: Entry) -> Role:
        return _role(entry[0])

    def read(self, entry: Entry, index: int = 0) -> Message:
        if self.role(entry) == "assistant":
            said = (m for i in entry if i.get("type") not in UNREAD for m in read_entry(i, index))
            return as_one([Message("assistant"), *said])
        [item] = entry
        if self.defines_tools(entry):
            names = (text(tool.get("name")) for tool in self.tools(item))
            return Message("system", f"[tools: {', '.join(names)}]")
        if "role" in item or is_item(item) or "type" not in item:
            return as_one(read_entry(item, index))
        return Message("user", text(item), from_harness=True)

    def tool(self, function: Json) -> Json:
        return {"type": "function", **function, "strict": False}

    def result(self, message: Message) -> Entry:
        item = {"type": "function_call_output", "call_id": message.call_id}
        return [item | {"output": message.content}]

    def with_note(self, entry: Entry, note: str) -> Entry:
        [item] = entry
        if not (field := _text_field(item)):
            return [item, {"role": "user", "content": note}]
        return [_anew(item) | {field: extended(item[field], note, "input_text")}]

    def shortened(self, entry: Entry, shown: Message, whole: Message) -> Entry:
        arguments = {c.id: c.arguments_text for c in shown.tool_calls if c not in whole.tool_calls}
        words = [shown.content]
        items = []
        for item in entry:
            written = WRITTEN_AS.get(text(item.get("type")))
            if written and text(item.get("call_id")) in arguments:
                items.append(item | {written: arguments[item["call_id"]]})
            elif shown.content == whole.content or not (field := _text_field(item)):
                items.append(item)
            elif words and shown.role == "assistant" and isinstance(item[field], list):
                part = {"type": "output_text", "text": words.pop(), "annotations": []}
                items.append(item | {field: [part]})
            elif words:
                items.append(_anew(item) | {field: words.pop()})
        return items

    def defines_tools(self, entry: Entry) -> bool:
        return entry[0].get("type") == "additional_tools"

    def reply(self, completion: Json) -> Entry:
        items = [item for item in objects(completion.get("output")) if _role(item) == "assistant"]
        return items or [{"role": "assistant", "content": ""}]

    def without_calls(self, completion: Json, tool: str) -> Json:
        return completion | {"output": _without_calls(objects(completion.get("output")), tool)}

    def assembly(self) -> Assembly:
        return ResponseAssembly()

    def events(self, completion: Json) -> Iterator[Json]:
        for number, event in enumerate(_events(completion)):
            yield event | {"sequence_number": number}

    def is_error(self, event: Json) -> bool:
        return event.get("type") in ("error", "response.failed") or super().is_error(event)

    def error_event(self, status: int, message: str) -> Json:
        # The documented event is flat, but OpenAI's clients raise only for a nested `error`.
        flat = {"type": "error", "code": "server_error", "message": message, "param": None}
        return flat | self.error(status, message)


class ResponseAssembly(Assembly):
    """Its numbered parts are output items."""

    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._parts: dict[str, int] = {}
        self._items: dict[int, Json] = {}
        self._events = 0

    def add(self, event: Json) -> list[Piece]:
        self._events += 1
        self._response = self._response | mapping(event.get("response"))
        self.ended = self.ended or event.get("type") in CLOSING
        item = mapping(event.get("item"))
        key = text(first(event, "output_index", "item_id")) or text(first(item, "id", "call_id"))
        if not key and not item:
            return [Piece(event)]
        part = self._parts.setdefault(key or f"event {self._events}", len(self._parts))
        if item:
            self._items[part] = item
            if text(item.get("type")).endswith("_call"):
                self.tools[part] = text(first(item, "name", "type"))
        return [Piece(event, part)]

    def completion(self) -> Json:
        output = objects(self._response.get("output")) or list(self._items.values())
        return self._response | {"output": output}

    def fitted(self, event: Json, part: int | None, hidden: str) -> Json | None:
        if event.get("type") in OPENING and self._response:
            is_later_reply = at(event, "response", "id") != self._response.get("id")
            if is_later_reply or event["type"] == "response.created":
                return None
        numbers = {"output_index": part, "sequence_number": self._events}
        event = event | {k: v for k, v in numbers.items() if k in event and v is not None}
        if event.get("type") in CLOSING and (response := mapping(event.get("response"))):
            event["response"] = response | self._as_streamed(response, hidden)
        return event

    def _as_streamed(self, response: Json, hidden: str) -> Json:
        """The closing event repeats the output. It must agree with what the agent was sent."""
        output = _without_calls(objects(response.get("output")), hidden)
        final = {text(item.get("id")): item for item in output if item.get("id")}
        streamed = [final.pop(text(item.get("id")), item) for item in self._items.values()]
        return {
            "id": self._response.get("id") or response.get("id"),
            "output": [*streamed, *final.values()] if streamed else output,
        }


def _role(item: Json) -> Role:
    if "role" in item:
        return ROLES.get(text(item["role"]).lower(), "user")
    kind = text(item.get("type"))
    if kind == "reasoning" or kind in UNREAD or kind.endswith("_call"):
        return "assistant"
    return "tool" if kind.endswith("_output") else "user"


def _text_field(item: Json) -> str:
    """Empty for an item that takes no text, such as a screenshot."""
    if item.get("type") in ("function_call_output", "custom_tool_call_output"):
        return "output" if "output" in item else ""
    return "content" if "role" in item and "content" in item else ""


def _anew(item: Json) -> Json:
    """A provider may take an item with a known id from its own store, without our change."""
    return {name: value for name, value in item.items() if name != "id"}


def _without_calls(items: list[Json], tool: str) -> list[Json]:
    return [i for i in items if (i.get("type"), i.get("name")) != ("function_call", tool)]


def _events(response: Json) -> Iterator[Json]:
    opening: Json = response | {"output": [], "status": "in_progress", "usage": None}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(objects(response.get("output"))):
        where = {"output_index": index, "item_id": item.get("id")}
        empty: Json = {"message": {"content": []}, "function_call": {"arguments": ""}}
        added = item | empty.get(text(item.get("type")), {})
        yield {"type": "response.output_item.added", "output_index": index, "item": added}
        if item.get("type") == "function_call":
            kind, arguments = "response.function_call_arguments", item.get("arguments")
            yield where | {"type": f"{kind}.delta", "delta": arguments}
            yield where | {"type": f"{kind}.done", "arguments": arguments}
        elif item.get("type") == "message":
            for number, part in enumerate(objects(item.get("content"))):
                yield from _part_events(part, where | {"content_index": number})
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    is_cut_off = response.get("status") == "incomplete"
    yield {"type": CLOSING[is_cut_off], "response": response}


def _part_events(part: Json, where: Json) -> Iterator[Json]:
    empty = {"text": ""} if "text" in part else {}
    yield where | {"type": "response.content_part.added", "part": part | empty}
    if empty:
        yield where | {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []}
        yield where | {"type": "response.output_text.done", "text": part["text"], "logprobs": []}
    yield where | {"type": "response.content_part.done", "part": part}
