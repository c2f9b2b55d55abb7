"""What each reader drops on purpose, mostly as the log repeats it. Other lost text is a gap."""

from memory.files.json_values import Json, at, first, mapping, objects, text
from memory.formats.conversation_text import LeftOut
from memory.formats.readers.atif import FILLER
from memory.formats.readers.inspect import ATTACHMENT
from memory.formats.readers.openhands import recognises_event
from memory.formats.readers.otlp import TOOL_OUTPUT

CALLS = ("LLM", "CHAT_MODEL", "TOOL")


def _without(part: Json, *names: str) -> Json:
    return {key: value for key, value in part.items() if key not in names}


def _of_atif(step: Json) -> Json:
    if isinstance(said := step.get("message"), str) and FILLER.fullmatch(said):
        step = _without(step, "message")
    is_decorated = at(step, "extra", "tool_result_metadata", "raw_tool_result", "content")
    return _without(step, "observation") if is_decorated else step


def _of_swe_agent(entry: Json) -> Json:
    """With function calling, `action` is SWE-agent's translation of the call."""
    if entry.get("is_demo"):
        return {}
    if "execution_time" in entry or "state" in entry:
        return {}  # The second view, whose observations are not cut as the model saw them.
    return _without(entry, "action") if entry.get("tool_calls") else entry


def _of_openhands(event: Json) -> Json:
    """`message` is a caption for people, and `args` a translation of the call that was made."""
    kind = first(event, "action", "observation")
    if kind in ("recall", "null", "change_agent_state", "agent_state_changed"):
        return {}
    if not isinstance(kind, str) or not recognises_event(event):
        return event
    is_translated = at(event, "tool_call_metadata", "model_response", "choices")
    return _without(event, "message", "observation", *["args"] * bool(is_translated))


def _of_inspect(part: Json) -> Json:
    """A reference to an attachment stands for its text. A message has them only in `content`."""
    references = [
        key for key, said in part.items() if isinstance(said, str) and said.startswith(ATTACHMENT)
    ]
    if "role" in part and (unread := [part[key] for key in references if key != "content"]):
        return part | {"text": unread}
    return _without(part, *references) if references else part


def _of_langfuse(observation: Json) -> Json:
    """The program's inner steps pass data around, which no model need have seen."""
    is_inner = first(observation, "parentObservationId", "parent_observation_id")
    return {} if is_inner and observation.get("type") not in ("GENERATION", "TOOL") else observation


def _of_otlp(span: Json) -> Json:
    """The same for spans. Only those that are known to be such steps are passed over."""
    if not (given := span.get("attributes")):
        return span
    fields = mapping(given) or {
        pair["key"]: at(pair, "value", "stringValue")
        for pair in objects(given)
        if isinstance(pair.get("key"), str)
    }
    if fields.get("gen_ai.operation.name") == "execute_tool" and fields.keys().isdisjoint(
        TOOL_OUTPUT
    ):
        return span | {"attributes": fields | {"type": "tool_result"}}  # It may be under any name.
    kind = first(fields, "openinference.span.kind", "traceloop.span.kind", "mlflow.spanType")
    is_inner = first(span, "parentSpanId", "parent_span_id", "parent_id")
    return {} if is_inner and kind and text(kind).strip('"').upper() not in CALLS else span


def _of_langsmith(run: Json) -> Json:
    is_inner = run.get("parent_run_id") and run.get("run_type") not in ("llm", "tool")
    return {"child_runs": run.get("child_runs")} if is_inner else run


def _of_gemini_cli(part: Json) -> Json:
    """Neither a result nor a thought says that it is one. A thought's text is its `description`."""
    if part.keys() <= {"output", "error"}:
        return {"type": "tool_result", "output": part.get("output"), "text": part.get("error")}
    if "subject" not in part:
        return part
    return part | {"type": "thinking", "text": part.get("description")}


def _of_opencode(part: Json) -> Json:
    """Text that is `ignored` is shown to the user alone. A call's `state` holds its result."""
    if part.get("ignored"):
        return {}
    state = mapping(part.get("state")) if "callID" in part else {}
    return _without(part, "state") | state | {"type": "tool_use"} if state else part


CUEBOOK = LeftOut(("events", "replays", "labels", "answer_key", "report", "score_changes"))
ATIF = LeftOut(counted=_of_atif)
TAU = LeftOut(("info", "tasks", "reward_info", "raw_data"))
MINI_SWE_AGENT = LeftOut(("info",))
SWE_AGENT = LeftOut(("info", "replay_config"), counted=_of_swe_agent)
OPENHANDS = LeftOut(
    ("extras", "instance", "test_result", "summary", "command", "old_content", "new_content"),
    ("ConversationStateUpdateEvent", "ConversationErrorEvent", "LLMCompletionLogEvent"),
    _of_openhands,
)
INSPECT = LeftOut(
    (
        *("events", "events_data", "transcript", "attachments", "store", "eval", "plan"),
        *("input", "target", "choices", "output", "reductions", "error_retries", "view"),
    ),
    counted=_of_inspect,
)
OTLP = LeftOut(("resource", "links"), counted=_of_otlp)
LANGFUSE = LeftOut(counted=_of_langfuse)
LANGSMITH = LeftOut(("serialized", "events", "llm_output"), counted=_of_langsmith)
SAM = LeftOut(("messages", "extras"))
CLAUDE_CODE = LeftOut(
    ("toolUseResult", "tool_use_result", "snapshot", "permission_denials", "normalizedMessages"),
    (
        *("system", "attachment", "summary", "stream_event", "hook_progress", "bash_progress"),
        *("mcp_progress", "query_update", "search_results_received", "waiting_for_task"),
    ),
)
CODEX = LeftOut(
    ("replacement_history",), ("event_msg", "session_meta", "turn_context", "world_state")
)
CODEX_EXEC = LeftOut(("structured_content",))
GEMINI_CLI = LeftOut(
    (
        "$set",
        "$patch",
        "resultDisplay",
        "displayName",
        "displayContent",
        "summary",
        "memoryScratchpad",
    ),
    ("info", "warning"),
    _of_gemini_cli,
)
OPENCODE = LeftOut(
    ("summary", "system", "revert", "attachments", "permission"),
    ("retry", "patch", "file", "agent"),
    _of_opencode,
)
PI = LeftOut(
    ("details", "partialJson", "partialArgs", "thinkingSignature", "textSignature"),
    (
        *("session", "custom", "label", "session_info", "message_start", "message_update"),
        *(
            "turn_end",
            "agent_end",
            "tool_execution_start",
            "tool_execution_update",
            "tool_execution_end",
        ),
    ),
)
CHAT = LeftOut(("code_action", "action_output"), ("ModelClientStreamingChunkEvent",))
