"""AutoGen's messages and events, which are known by their class and name a `source`."""

from memory.files.json_values import Json, first, objects, present, text
from memory.formats.messages.dialects.marks import OPEN

RESULTS = ("ToolCallExecutionEvent", "FunctionExecutionResultMessage")
CALLS = ("ToolCallRequestEvent", "AssistantMessage")
SPEECH = (
    *("TextMessage", "MultiModalMessage", "HandoffMessage", "AssistantMessage"),
    *("CodeGenerationEvent", "StructuredMessage"),
)
NOTICES = ("ToolCallSummaryMessage", "StopMessage", "MemoryQueryEvent", "CodeExecutionEvent")
SILENT = (
    *("ModelClientStreamingChunkEvent", "UserInputRequestedEvent"),
    *("SelectSpeakerEvent", "SelectorEvent"),
)
PEOPLE = ("user", "user_proxy", "userproxy", "human")


def translate(raw: Json) -> list[Json] | None:
    if responses := objects(raw.get("tool_responses")):  # Version 0.2
        return [{"role": "tool", **response} for response in responses]
    kind, source = text(raw.get("type")).partition("[")[0], text(raw.get("source"))
    content = raw.get("content")
    known = present(timestamp=raw.get("created_at"), usage=raw.get("models_usage"))
    if kind in RESULTS:
        return [{**result, "role": "tool", **known} for result in objects(content)]
    if not source or "role" in raw:
        return None
    reply = known | {"role": "assistant", "name": source, "reasoning": raw.get("thought")}
    if kind in SILENT:
        return []
    if kind == "ThoughtEvent":
        return [reply | {"content": "", "reasoning": content, OPEN: True}]
    if kind in CALLS and objects(content):
        return [reply | {"tool_calls": content}]
    if kind in NOTICES:
        said = text(first(raw.get("result"), "output") or content)
        return [{"role": "user", "content": said, "name": source, "from_harness": True}]
    if kind == "UserMessage" or (kind in SPEECH and source.lower() in PEOPLE):
        return [
            known | present(role="user", name=source * (source != "user")) | {"content": content}
        ]
    return [reply | {"content": content}] if kind in SPEECH else None
