"""smolagents' messages and memory steps, and ms-swift's, which also give a call a message."""

import re
from typing import Any

from memory.files.json_values import Json, at, first, from_python, objects, present, text
from memory.formats.messages.content import content_text
from memory.formats.messages.dialects.marks import JOINS

CALLING = "Calling tools:"
FAILED = re.compile(r"Call id: \S{1,200}\nError:")


def translate(raw: Json) -> list[Json] | None:
    if "role" not in raw:
        return _step(raw)
    # `str()` of its roles gives `MessageRole.TOOL_CALL`.
    role = text(raw["role"]).removeprefix("MessageRole.").lower().replace("_", "-")
    if role == "tool-call":
        said = content_text(raw.get("content"))
        listed = said.startswith(CALLING) and objects(from_python(said.removeprefix(CALLING)))
        entry = {"role": "assistant", "tool_calls": listed} if listed else raw
        return [entry | {JOINS: True}]
    if role == "tool-response" and FAILED.match(content_text(raw.get("content"))):
        return [raw | {"role": role, "is_error": True}]
    return [raw | {"role": role}] if text(raw["role"]).startswith("MessageRole.") else None


def _step(step: Json) -> list[Json] | None:
    if "task" in step and "task_images" in step:
        return [{"role": "user", "content": step["task"]}]
    if "model_output_message" not in step:
        return None
    known = present(timestamp=at(step, "timing", "start_time"), usage=step.get("token_usage"))
    said = first(step, "plan", "model_output")
    calls = step.get("tool_calls") or at(step, "model_output_message", "tool_calls")
    entries = [{"role": "assistant", "content": said, "tool_calls": calls, **known}]
    answering = {"role": "tool"} if calls else {"role": "user", "from_harness": True}
    error = at(step, "error", "message") or step.get("error")
    if seen := [text(part) for part in (step.get("observations"), error) if part]:
        entries.append(answering | {"content": "\n".join(seen), "is_error": bool(error)})
    return entries


def system_prompt_of(steps: list[Any]) -> object:
    """Steps hold it only among what each sent to the model."""
    sent = (at(step, "model_input_messages", 0) for step in steps[:4])
    return next((one.get("content") for one in sent if at(one, "role") == "system"), None)
