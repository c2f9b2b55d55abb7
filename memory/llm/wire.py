"""Chat-completions messages and replies, as servers really send them."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memory.llm.faults import ModelError
from memory.llm.reply import Reply
from memory.text.storable import storable_value
from memory.text.tokens import estimate_tokens
from memory.transcript import Message, ToolCall

ChatMessage = dict[str, Any]
USUAL_FIELDS = {"role", "content", "tool_calls"}
USUAL_CALL_FIELDS = {"id", "index", "type", "function"}


class _CalledFunction(Struct):
    name: str
    arguments: dict[str, Any] | str | None = None


class _CustomCall(Struct):
    """A call to a tool that takes free text."""

    name: str
    input: str = ""


class _Call(Struct, omit_defaults=True):
    function: _CalledFunction | None = None
    custom: _CustomCall | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        if not (self.function or self.custom):
            raise ValueError("A tool call names no tool")


class _ContentPart(Struct):
    text: str = ""


class _Said(Struct, omit_defaults=True):
    content: str | list[_ContentPart] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: dict[str, Any]
    finish_reason: str | None = None

    def __post_init__(self) -> None:
        msgspec.convert(self.message, _Said)

    @property
    def said(self) -> _Said:
        return msgspec.convert(self.message, _Said)


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: dict[str, Any] | None = None

    @property
    def unreported(self) -> int:
        """Gemini counts its thinking only in the total."""
        if not (self.total_tokens and self.prompt_tokens):
            return 0
        return max(0, self.total_tokens - self.prompt_tokens - (self.completion_tokens or 0))

    @property
    def shows_thinking(self) -> bool:
        details = self.completion_tokens_details or {}
        return bool(self.unreported or details.get("reasoning_tokens"))


class Completion(Struct):
    choices: list[_Choice] = []
    usage: _Usage | None = None

    def tokens(self, sent: int) -> tuple[int, int]:
        """How many were read and written. Where the server does not say, they are estimated."""
        usage = self.usage or _Usage()
        said = [choice.said for choice in self.choices]
        written = (usage.completion_tokens or 0) + usage.unreported
        return (
            usage.prompt_tokens or sent,
            written or estimate_tokens(msgspec.json.encode(said).decode()),
        )


def to_wire(messages: Iterable[Message]) -> list[ChatMessage]:
    """Messages as a request carries them. Reasoning stays behind, as few servers take it back."""
    return [_to_wire(message) for message in messages]


def to_its_provider(messages: Iterable[Message]) -> list[ChatMessage]:
    """For the server that wrote the assistant's messages, which gets each back as it came."""
    return [json.loads(each.as_sent) if each.as_sent else _to_wire(each) for each in messages]


def with_note_attached(messages: Sequence[Message]) -> list[Message]:
    """A closing note of the harness's joins the result or user's message before it.

    After a result, a user's message makes the templates of Qwen3 and GLM drop the agent's earlier
    reasoning. After another user's message, some templates refuse it.
    """
    match messages:
        case [*earlier, Message(role="tool" | "user") as last, note] if note.from_harness:
            return [*earlier, replace(last, content=f"{last.content}\n\n{note.content}")]
    return list(messages)


def _to_wire(message: Message) -> ChatMessage:
    sent: ChatMessage = {"role": message.role, "content": message.content}
    if message.role == "tool":
        sent["tool_call_id"] = message.call_id
    if message.tool_calls:
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments_text},
            }
            for call in message.tool_calls
        ]
    return sent


def read_completion(body: bytes | str) -> Completion:
    try:
        # A reply can end inside an emoji, and msgspec's own decoder refuses half of one.
        return msgspec.convert(storable_value(json.loads(body)), Completion)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ModelError(
            "malformed", f"The model server's answer is not a chat completion: {error}."
        ) from error


def first_reply(completion: Completion) -> Reply:
    if not completion.choices:
        return Reply("")
    choice = completion.choices[0]
    said = choice.said
    content = said.content or ""
    written = content if isinstance(content, str) else "".join(part.text for part in content)
    thought, text = split_thinking(written)
    calls = _tool_calls(said.tool_calls or [])
    reasoning = said.reasoning or said.reasoning_content or thought
    return Reply(text, reasoning, calls, as_sent=_as_sent(choice.message, calls))


def _as_sent(message: ChatMessage, calls: Sequence[ToolCall]) -> str:
    """Nothing for a message that `to_wire` can write again."""
    kept = {name: value for name, value in message.items() if value not in (None, [])}
    made = kept.get("tool_calls", [])
    if set(kept) <= USUAL_FIELDS and all(set(call) <= USUAL_CALL_FIELDS for call in made):
        return ""
    if made:
        kept["tool_calls"] = [raw | {"id": call.id} for raw, call in zip(made, calls, strict=True)]
    return json.dumps({"role": "assistant", "content": None if made else ""} | kept)


def check_whole(completion: Completion, reply: Reply) -> None:
    """Refuse a reply that is cut off, empty or a refusal. All three come with HTTP 200."""
    if not completion.choices:
        raise ModelError("empty", "The model server's answer holds no reply.")
    choice, usage = completion.choices[0], completion.usage
    if choice.finish_reason == "length":
        hidden = usage and usage.shows_thinking
        raise ModelError(
            "cut_off_thinking" if reply.reasoning or hidden else "cut_off",
            "The reply was cut off at the output limit. Raise the model's max_output_tokens.",
        )
    if choice.said.refusal or choice.finish_reason == "content_filter":
        cause = choice.said.refusal or "its content filter stopped it."
        raise ModelError("refusal", f"The model refused to answer: {cause}")
    if not reply.text and not reply.tool_calls:
        reason = (
            "The model thought but gave no answer." if reply.reasoning else "The reply was empty."
        )
        raise ModelError("empty", reason)


def split_thinking(content: str) -> tuple[str, str]:
    """Thought and answer. Templates often hold the opening tag, so it may be missing here."""
    thought, _, answer = content.rpartition("</think>")
    if answer.lstrip().startswith("<think>"):
        thought, answer = content, ""
    return thought.strip().removeprefix("<think>").strip(), answer.strip()


def _tool_calls(made: Sequence[_Call]) -> tuple[ToolCall, ...]:
    """Gemini can give parallel calls no id, or all the same one. Each result needs its own."""
    calls: dict[str, ToolCall] = {}
    for index, call in enumerate(made):
        call_id = call.id or f"call_{index}"
        while call_id in calls:
            call_id += f"_{index}"
        if function := call.function:
            calls[call_id] = ToolCall(call_id, function.name, _arguments(function.arguments))
        elif custom := call.custom:
            calls[call_id] = ToolCall(call_id, custom.name, custom.input)
    return tuple(calls.values())


def _arguments(arguments: dict[str, Any] | str | None) -> dict[str, Any] | str:
    if not arguments or isinstance(arguments, dict):
        return arguments or {}
    try:
        return msgspec.json.decode(arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return arguments
