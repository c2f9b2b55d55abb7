"""The events of the OpenHands SDK, version 1."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from memory.files.json_values import Json, as_list, at, first, mapping, moment, text
from memory.formats.messages.actions import with_thoughts
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.content import content_text
from memory.formats.messages.conversation import tool_schemas
from memory.formats.messages.message import read_call, read_message, tool_result
from memory.formats.messages.reasoning import reasoning_beside
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript

REFUSALS = ("AgentErrorEvent", "UserRejectObservation")
SPOKEN = (
    "SystemPromptEvent",
    "MessageEvent",
    "ActionEvent",
    "ObservationEvent",
    "Condensation",
    *REFUSALS,
)


def recognises(row: Json) -> bool:
    kind = text(row.get("kind"))
    is_event = "source" in row or kind in SPOKEN
    return is_event and kind.endswith(("Event", "Observation", "Condensation", "Request"))


def read(events: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    draft, response_id = RunBuilder(), None
    tools: tuple[Json, ...] = ()
    steps = {text(event.get("id")): step for step, event in events.items()}
    call_ids: dict[str, str] = {}
    for step, event in events.items():
        if event.get("kind") == "ActionEvent":
            own_id = text(event.get("id"))
            call_ids[own_id] = (
                text(event.get("tool_call_id") or at(event, "tool_call", "id")) or own_id
            )
            event = event | {"tool_call_id": call_ids[own_id]}
        elif event.get("action_id") and not event.get("tool_call_id"):
            action = text(event["action_id"])
            event = event | {"tool_call_id": call_ids.get(action, action)}
        stamp = {"timestamp": moment(event.get("timestamp")), "source_step": step}
        messages = [replace(message, **stamp) for message in _messages(event)]
        if event.get("kind") == "Condensation":
            forgotten = map(text, as_list(event.get("forgotten_event_ids")))
            condense(draft, text(event.get("summary")), (steps.get(one) for one in forgotten))
        elif response_id and event.get("llm_response_id") == response_id:
            draft.continue_reply(*messages)
        else:
            draft.add(*messages)
        response_id = event.get("llm_response_id", response_id)
        tools = tools or tool_schemas(event.get("tools"))
    if draft.messages or len(events) > 1:
        yield draft.finish("openhands", agent="OpenHands", tools=tools)


def condense(draft: RunBuilder, summary: str, forgotten: Iterable[int | None]) -> None:
    """Only the events that a condensation names, given by their steps, leave the context."""
    draft.compact_steps(set(forgotten) - {None}, summary)


def _messages(event: Json) -> list[Message]:
    kind = event.get("kind")
    if kind == "SystemPromptEvent":
        return [Message("system", content_text(event.get("system_prompt")))]
    if kind == "MessageEvent":
        extra = content_text(event.get("extended_content"))
        added = [Message("user", extra, from_harness=True)] if extra else []
        return [*map(with_thoughts, read_message(event.get("llm_message"))), *added]
    if kind == "ActionEvent":
        action = {
            key: value for key, value in mapping(event.get("action")).items() if key != "kind"
        }
        stated = {
            "id": event.get("tool_call_id"),
            "name": event.get("tool_name"),
            "arguments": action,
        }
        call = read_call(mapping(event.get("tool_call")) or stated)
        thought, reasoning = (
            content_text(event.get("thought")),
            reasoning_beside(event),
        )
        return [with_thoughts(Message("assistant", thought, reasoning, (call,)))]
    if kind == "ObservationEvent" or kind in REFUSALS:
        observed = event.get("observation")
        content = first(observed, "content", "output", "message", "error")
        content = content or first(event, "error", "rejection_reason")
        code = first(observed, "exit_code") or at(observed, "metadata", "exit_code")
        failed = kind in REFUSALS or at(observed, "is_error") or code not in (None, 0, -1)
        seen = content_text(content) + text(at(observed, "metadata", "suffix"))
        call_id, name = event.get("tool_call_id"), event.get("tool_name")
        return [tool_result(seen, call_id, name=name, error=bool(failed))]
    return []
