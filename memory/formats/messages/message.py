"""Reads one chat message, in the dialect of any provider or framework."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.files.json_values import (
    Json,
    as_list,
    at,
    first,
    joined,
    mapping,
    moment,
    objects,
    text,
    unpacked,
    usage_of,
)
from memory.formats.messages.content import block_text, content_text
from memory.formats.messages.failures import shows_failure
from memory.formats.messages.images import images_in
from memory.formats.messages.reasoning import is_reasoning, reasoning_beside, reasoning_in
from memory.transcript import Image, Message, Role, ToolCall

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "agent", "bot", "chatgpt"), "assistant"),
    **dict.fromkeys(("function_call", "tool_call", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "environment"), "tool"),
    **dict.fromkeys(("tool_response", "tool-response", "function_response", "toolresult"), "tool"),
    **dict.fromkeys(("tool_result", "tool_output", "function_call_output", "env"), "tool"),
}
CALL_BLOCKS = ("tool_use", "tool_call", "tool-call", "toolCall", "function_call")
RESULT_BLOCKS = ("tool_result", "tool-result", "tool_call_response", "function_call_output")
UNTYPED_RESULTS = ("functionResponse", "function_response", "toolResult")
VERCEL_OUTPUTS = ("text", "json", "content", "error-text", "error-json")
ARGUMENTS = ("arguments", "input", "args", "parameters", "tool_input", "tool_args")
CALL_FIELDS = {
    *(*ARGUMENTS, "function", "caller", "metadata", "extra_content", "provider_specific_fields"),
    *("providerOptions", "providerMetadata", "cache_control", "output", "result", "results"),
}
CALL_LISTS = ("tool_calls", "toolCalls", "function_call", "additional_kwargs", "invalid_tool_calls")
NOT_CONTENT = {"type", "thoughtSignature", "thought_signature", "cachePoint"}
PLAIN_FIELDS = {"role", "content", "name", "tool_calls", "function_call", "tool_call_id"}
ANNOTATED_FIELDS = {
    *(*PLAIN_FIELDS, "timestamp", "usage", "reasoning", "reasoning_content", "thinking_blocks"),
    *("extra", "provider_specific_fields", "annotations", "images"),
}


class UnknownRole(Message, frozen=True):
    """Stands as the user's, named by its role, and makes its run incomplete."""


def role_name(raw: Any) -> str:
    name = first(raw, "role", "from")
    if name is None and text(named := first(raw, "speaker", "sender", "author")).lower() in ROLES:
        name = named
    if (
        name is None
        and text(at(raw, "type")) in ("human", "ai", "system", "tool")
        and "content" in raw
    ):
        name = raw["type"]
    return name.strip() if isinstance(name, str) else ""


def is_message(raw: Any) -> bool:
    bodies = ("content", "value", "parts", "text", "tool_calls", "function_call")
    return bool(role_name(raw)) and (
        any(key in raw for key in bodies) or isinstance(raw.get("message"), str)
    )


def read_call(raw: Json) -> ToolCall:
    function = mapping(first(raw, "function", "custom")) or raw
    name = first(function, "name", "function_name", "toolName", "tool_name", "function", "tool")
    arguments = unpacked(first(function, *ARGUMENTS))
    if function.keys().isdisjoint(ARGUMENTS):
        others = (unpacked(value) for key, value in function.items() if key not in CALL_FIELDS)
        arguments = next((value for value in others if isinstance(value, dict)), None)
    return ToolCall(
        text(first(raw, "call_id", "id", "tool_call_id", "toolCallId", "toolUseId")),
        text(name) or "unknown",
        {} if arguments is None else arguments if isinstance(arguments, dict) else text(arguments),
    )


def tool_result(content: Any, call_id: Any = "", *, name: Any = "", error: Any = None) -> Message:
    """A result. Where the log says nothing about an error, the text is asked."""
    body = content_text(content)
    failed = shows_failure(body) if error is None else bool(error)
    return Message(
        "tool",
        body,
        call_id=text(call_id),
        tool_name=text(name),
        is_error=failed,
        images=images_in(content),
    )


def harness_error(reason: str) -> Message:
    """Why a request to the model, or the agent's program, failed."""
    return Message("user", reason, from_harness=True, is_error=True)


@dataclass
class _Blocks:
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)

    def add(self, block: Any) -> None:
        if not isinstance(block, dict):
            self.texts.append(text(block))
            return
        kind = text(block.get("type"))
        if kind == "text" and isinstance(block.get("text"), str) and "thought" not in block:
            self.texts.append(block["text"])
        elif is_reasoning(block):
            self.thoughts.append(reasoning_in(block))
        elif _says_nothing(block):
            pass
        elif code := first(block, "executableCode", "executable_code"):
            self.calls.append(read_call({"name": "code_execution", "arguments": code}))
        elif ran := first(block, "codeExecutionResult", "code_execution_result"):
            failed = at(ran, "outcome") not in (None, "OUTCOME_OK")
            self.results.append(tool_result(at(ran, "output"), error=failed))
        elif kind.endswith(CALL_BLOCKS) or _is_like_a_call(kind, block):
            self.calls.append(read_call(block))
            # Inspect keeps the result of a tool that the provider ran within its call.
            if (result := first(block, "result", "error")) is not None:
                failed = bool(block.get("error"))
                self.results.append(tool_result(result, self.calls[-1].id, error=failed))
        elif call := mapping(first(block, "functionCall", "function_call", "toolUse")):
            self.calls.append(read_call(call))
        elif kind.endswith(RESULT_BLOCKS):
            self.results.append(_result_block(block))
        elif result := mapping(first(block, *UNTYPED_RESULTS)):
            self.results.append(_result_block(result))
        else:
            self.texts.append(block_text(block))
            self.images += images_in(block)

    def add_written_calls(self, content: Any) -> None:
        """The body of a message whose role says that it is a call. Reasoning may come first."""
        if isinstance(content, str) and content.lstrip().startswith("<think>"):
            thought, _, content = content.lstrip().removeprefix("<think>").partition("</think>")
            self.thoughts.append(thought.strip())
        written = unpacked(content)
        if isinstance(written, str):
            self.texts.append(written)
        else:
            self.calls += map(read_call, objects(written) or [mapping(written)])


def _says_nothing(block: Json) -> bool:
    return block.get("type") in (None, "text") and not any(
        value or value == 0 for key, value in block.items() if key not in NOT_CONTENT
    )


def _is_like_a_call(kind: str, block: Json) -> bool:
    """A kind of block that is not known would otherwise be shown as the agent's words."""
    is_named = "tool" in kind.lower() and first(block, "name", "tool", "toolName", "tool_name")
    return (
        bool(is_named) and not block.keys().isdisjoint(ARGUMENTS) and "result" not in kind.lower()
    )


def _is_result(block: Json) -> bool:
    return text(block.get("type")) in RESULT_BLOCKS or bool(first(block, *UNTYPED_RESULTS))


def _result_block(block: Json) -> Message:
    content = first(block, "content", "result", "response", "output")
    error = True if block.get("status") == "error" else first(block, "is_error", "isError")
    if (kind := at(block, "output", "type")) in VERCEL_OUTPUTS and "value" in block["output"]:
        content, error = block["output"]["value"], kind.startswith("error") or error
    return tool_result(
        content,
        first(block, "tool_use_id", "tool_call_id", "toolCallId", "toolUseId", "call_id", "id"),
        name=first(block, "name", "toolName"),
        error=error,
    )


def read_message(raw: Any, step: int | None = None) -> list[Message]:
    """Usually one message; several where a provider packs results into a user's message."""
    plain = read_plain(raw, step)
    return [plain] if plain else _read_any(raw, step)


def read_plain(raw: Any, step: int | None) -> Message | None:
    """What `_read_any` gives for OpenAI's own shape, in a fifth of the time. Most logs use it."""
    if not isinstance(raw, dict):
        return None
    if raw.keys() <= PLAIN_FIELDS:
        return _read_bare(raw, step)
    if not raw.keys() <= ANNOTATED_FIELDS or not (bare := _read_bare(raw, step)):
        return None
    time = moment(raw.get("timestamp"))
    reasoning = reasoning_beside(raw)
    if bare.role == "tool":
        return None if reasoning else replace(bare, timestamp=time)
    return replace(bare, reasoning=reasoning, timestamp=time, usage=usage_of(raw.get("usage")))


def _read_bare(raw: Json, step: int | None) -> Message | None:
    role, content, name = raw.get("role"), raw.get("content"), text(raw.get("name"))
    if content is not None and not isinstance(content, str):
        return None
    content = content or ""
    if role == "tool" and "tool_calls" not in raw and "function_call" not in raw:
        call_id, failed = text(first(raw, "tool_call_id")), shows_failure(content)
        tool = text(first(raw, "name"))
        return Message(
            "tool",
            content,
            call_id=call_id,
            tool_name=tool,
            is_error=failed,
            source_step=step,
            images=images_in(content),
        )
    if role not in ("system", "user", "assistant"):
        return None
    listed = raw.get("tool_calls")
    if type(listed) is list and all(type(call) is dict for call in listed) and listed:
        calls = list(map(read_call, listed))
    else:
        calls = _listed_calls(raw, []) if listed or raw.get("function_call") else []
    return Message(role, content, tool_calls=tuple(calls), speaker=name, source_step=step)


def _read_any(raw: Any, step: int | None) -> list[Message]:
    name = role_name(raw)
    if not name:
        raise Refused(f"message {(step or 0) + 1} has no role. A mapping can say where it is.")
    role = ROLES.get(name.lower(), "user")
    content = first(raw, "content", "value", "parts", "text", "system_prompt")
    if content is None and isinstance(raw.get("message"), str):
        content = raw["message"]
    blocks = _Blocks()
    if name.lower() in ("function_call", "tool_call") and isinstance(content, str | dict | list):
        blocks.add_written_calls(content)
    elif role != "tool" or any(map(_is_result, objects(content))):
        scripts = {text(at(block, "caller", "tool_id")) for block in objects(content)} - {""}
        for block in content if isinstance(content, list) else [content]:
            # A script that only makes the calls beside it would count them twice.
            is_script = scripts and text(at(block, "id")) in scripts
            blocks.add(_as_script(block) if is_script else block)
    else:
        blocks.results.append(_result_message(raw, content))
    blocks.calls += _listed_calls(raw, known=blocks.calls)
    body = "\n".join(part for part in blocks.texts if part) or text(raw.get("refusal"))
    thoughts = joined(*blocks.thoughts) or reasoning_beside(raw)
    own = (Message if name.lower() in ROLES else UnknownRole)(
        "user" if role == "tool" else role,
        body,
        thoughts,
        tuple(blocks.calls),
        speaker=text(raw.get("name")) if name.lower() in ROLES else name,
        from_harness=raw.get("from_harness") is True,
        usage=usage_of(first(raw, "usage", "usage_metadata")),
        images=tuple(blocks.images),
    )
    if role == "assistant":
        found = [own, *blocks.results]
    else:
        only_results = blocks.results and not (body or thoughts or blocks.calls)
        found = blocks.results if only_results else [*blocks.results, own]
    timestamp = moment(first(raw, "timestamp", "created_at", "createdAt", "time"))
    return [replace(message, timestamp=timestamp, source_step=step) for message in found]


def _as_script(block: Json) -> str:
    return f"```\n{text(at(block, 'input', 'code') or block.get('input'))}\n```"


def _result_message(raw: Json, content: Any) -> Message:
    error = first(raw, "is_error", "isError", "error")
    said, reason = content_text(content), text(at(error, "message"))
    result = tool_result(
        said if reason in said else joined(said, reason),
        text(first(raw, "tool_call_id", "toolCallId", "call_id"))
        or at(raw, "tool_call_ids", 0)
        or raw.get("id"),
        name=first(raw, "name", "toolName", "function"),
        error=True if raw.get("status") == "error" else error,
    )
    return result if isinstance(content, str) else replace(result, images=images_in(content))


def _listed_calls(raw: Json, known: list[ToolCall]) -> list[ToolCall]:
    """Calls beside the content. LangChain lists them there and in the blocks as well."""
    if raw.keys().isdisjoint(CALL_LISTS):
        return []
    passed_through = raw.get("additional_kwargs")
    listed = first(raw, "tool_calls", "toolCalls") or at(passed_through, "tool_calls")
    # verifiers writes each call as a JSON string.
    listed = unpacked(listed)
    calls = objects(list(map(unpacked, as_list(listed) or [listed])))
    calls = calls or objects([raw.get("function_call")])
    if not calls and not known:
        calls = objects([at(passed_through, "function_call")])
    seen = {call.id for call in known}
    found = [call for call in map(read_call, calls) if call.id not in seen]
    if not raw.get("invalid_tool_calls"):
        return found
    seen.update(call.id for call in found)
    malformed = map(read_call, objects(raw.get("invalid_tool_calls")))
    return found + [call for call in malformed if not call.id or call.id not in seen]
