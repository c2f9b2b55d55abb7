"""The Vercel AI SDK's UI messages: one holds many steps, and a part both a call and its result."""

from memory.files.json_values import Json, at, first, mapping, objects, present, text

UNSAID = ("source", "source-url", "source-document")


def translate(raw: Json) -> list[Json] | None:
    parts, invocations = objects(raw.get("parts")), objects(raw.get("toolInvocations"))
    if raw.get("role") != "assistant" or not (invocations or any(map(_is_its_own, parts))):
        return None
    if not parts:
        parts = [{"toolInvocation": one} for one in invocations]
        parts += [{"type": "step-start"}, {"type": "text", "text": raw.get("content")}]
    steps: list[list[Json]] = [[]]
    for part in parts:
        kind = text(part.get("type"))
        if kind == "step-start":
            steps.append([])
        elif tool := _tool(part):
            steps[-1] += _call_and_result(tool)
        elif kind not in UNSAID and not kind.startswith("data-") and part.get("text", True):
            steps[-1].append(part)
    time = present(timestamp=raw.get("createdAt"))
    return [{"role": "assistant", "content": blocks, **time} for blocks in steps if blocks]


def _is_its_own(part: Json) -> bool:
    return part.get("type") == "step-start" or bool(_tool(part))


def _tool(part: Json) -> Json:
    if "toolCallId" in part and "state" in part:
        return {"toolName": text(part.get("type")).removeprefix("tool-"), **part}
    return mapping(part.get("toolInvocation"))


def _call_and_result(tool: Json) -> list[Json]:
    named = {"id": tool.get("toolCallId"), "name": tool.get("toolName")}
    blocks = [{"type": "tool_use", **named, "input": first(tool, "input", "args", "rawInput")}]
    failed = tool.get("state") in ("output-error", "output-denied")
    if failed or "output" in tool or "result" in tool:
        said = first(tool, "errorText", "output", "result") or at(tool, "approval", "reason")
        blocks.append({"type": "tool_result", **named, "content": said})
        blocks[-1]["is_error"] = failed or None
    return blocks
