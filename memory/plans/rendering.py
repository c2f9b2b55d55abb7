"""Writing a run in a model's chat format, with nothing lost on the way.

Chat templates drop calls, reasoning and system messages without a word. So a template sees only a
slot for each message's text, which is filled in afterwards, and what comes back is checked.
"""

import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, TypeVar

from memory.errors import Refused
from memory.transcript import Message, ToolCall

T = TypeVar("T")
Chat = list[dict[str, Any]]
Style = Callable[[Sequence[Message]], Chat]

# For a base model, which has no chat template.
PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n\n{% endfor %}"
    "assistant:"
)
# Random, so that no run's text can pass for a slot.
_SLOT = f"slot{secrets.token_hex(8)}n"
_SLOTS = re.compile(rf"{_SLOT}(\d+)x")


class TemplateMismatch(Refused):
    """The template rejects this style of chat, or loses part of it."""


def native(messages: Sequence[Message]) -> Chat:
    """Calls and results in the model's own tool format."""
    chat = []
    for message in messages:
        entry: dict[str, Any] = {"role": message.role, "content": _words(message)}
        if message.tool_calls:
            entry["tool_calls"] = [_native_call(call) for call in message.tool_calls]
        if message.role == "tool":
            entry |= {"tool_call_id": message.call_id, "name": message.tool_name}
        chat.append(entry)
    return chat


def as_text(messages: Sequence[Message]) -> Chat:
    """Calls written out in the agent's message, and results given by the user."""
    chat = []
    for message in messages:
        calls = (f"{call.name}({call.arguments_text})" for call in message.tool_calls)
        content = "\n".join(filter(None, (_words(message), *calls)))
        chat.append(
            {"role": "user" if message.role == "tool" else message.role, "content": content}
        )
    return chat


def alternating(messages: Sequence[Message]) -> Chat:
    """As text, for templates that take only a user and an assistant in strict alternation."""
    return [
        {
            "role": "assistant" if by_agent else "user",
            "content": "\n\n".join(entry["content"] for entry in entries),
        }
        for by_agent, entries in groupby(as_text(messages), lambda m: m["role"] == "assistant")
    ]


def styles_for(tokenizer: Any) -> list[Style]:
    """The styles worth trying with this template, the most faithful first."""
    calls = tuple(ToolCall(f"call0000{n}", f"tool{n}", {"key": f"value{n}"}) for n in (1, 2))
    results = [Message("tool", "result", call_id=call.id, tool_name=call.name) for call in calls]
    sample = [Message("user", "task"), Message("assistant", "words", tool_calls=calls), *results]
    try:
        text = render(tokenizer, sample, native)
    except TemplateMismatch:
        text = ""
    keeps_calls = all(word in text for word in ("tool1", "value1", "tool2", "value2"))
    return [native, as_text, alternating] if keeps_calls else [as_text, alternating]


def in_best_style(styles: Sequence[Style], use: Callable[[Style], T]) -> T:
    """Use the first style in which the template takes everything that `use` renders."""
    for style in styles[:-1]:
        with suppress(TemplateMismatch):
            return use(style)
    return use(styles[-1])


def render(tokenizer: Any, messages: Sequence[Message], style: Style) -> str:
    """The prompt for the agent message that would follow these messages."""
    if not messages or messages[0].role == "assistant":
        messages = [Message("user"), *messages]
    chat = style(messages)
    texts = [entry["content"] for entry in chat]
    slotted = [
        entry | {"content": f"{_SLOT}{index}x"} if entry["content"] else entry
        for index, entry in enumerate(chat)
    ]
    try:
        frame = tokenizer.apply_chat_template(
            slotted,
            chat_template=None if tokenizer.chat_template else PLAIN_TEMPLATE,
            tokenize=False,
            add_generation_prompt=True,
        )
    except Exception as error:  # A template is a program, and may raise anything.
        raise TemplateMismatch(f"The model's chat template rejects this run: {error}") from error
    if set(map(int, _SLOTS.findall(frame))) != {index for index, text in enumerate(texts) if text}:
        raise TemplateMismatch(
            "The model's chat template leaves out messages of this run. Use another model."
        )
    return _SLOTS.sub(lambda slot: texts[int(slot[1])], frame)


def _words(message: Message) -> str:
    thinking = f"<think>\n{message.reasoning}\n</think>\n" if message.reasoning else ""
    speaker = f"{message.speaker}: " if message.speaker else ""
    return thinking + speaker + message.content


def _native_call(call: ToolCall) -> dict[str, Any]:
    arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}
