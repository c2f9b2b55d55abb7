"""OpenHands' classic events, alone or in the rows of an evaluation's output."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.events import Recall
from memory.files.json_values import (
    Json,
    as_list,
    at,
    count,
    first,
    joined,
    mapping,
    moment,
    objects,
    present,
    text,
    usage_of,
)
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import is_conversation, tool_schemas
from memory.formats.messages.message import UnknownRole, read_call, tool_result
from memory.formats.readers import openhands_sdk
from memory.formats.readers.log_file import LogFile
from memory.grades.outcomes import outcome_named
from memory.grades.swe_bench import task_verdict
from memory.transcript import Message, Role, ToolCall, Transcript

SILENT = ("null", "change_agent_state", "agent_state_changed", "condensation_request")
VERDICT_PATHS = (
    ("report",),
    ("test_result", "report"),
    ("test_result", "result"),
    ("test_result",),
    (),
)


def recognises_event(row: Json) -> bool:
    return ("source" in row or ("id" in row and "timestamp" in row)) and (
        ("action" in row and "args" in row) or ("observation" in row and "content" in row)
    )


def recognises_row(record: Json) -> bool:
    events = _flat(as_list(record.get("history"))[:3])
    is_evaluation = {"history", "instance_id", "test_result"} <= record.keys()
    has_events = any(recognises_event(e) or openhands_sdk.recognises(e) for e in events)
    return has_events or (is_evaluation and not is_conversation(events))


def _flat(history: list[Any]) -> list[Json]:
    """The oldest outputs pair each action with its observation."""
    return [mapping(event) for entry in history for event in as_list(entry) or [entry]]


def read_row(record: Json, place: LogFile) -> Iterator[Transcript]:
    events = dict(enumerate(_flat(as_list(record["history"]))))
    is_sdk = any(map(openhands_sdk.recognises, events.values()))
    run = next((openhands_sdk.read if is_sdk else read_events)(events, place), None)
    if run is None:
        raise Refused("the run has no messages.")
    verdicts = (outcome_named(at(record, *path, "resolved")) for path in VERDICT_PATHS)
    reports = (mapping(at(record, *path)) for path in VERDICT_PATHS)
    report = next((task_verdict(one).report for one in reports if "resolved" in one), run.report)
    yield replace(
        run,
        task_id=text(record.get("instance_id")),
        model=text(at(record, "metadata", "llm_config", "model")) or run.model,
        outcome=next(filter(None, verdicts), "unknown"),
        report=report,
        submission=text(at(record, "test_result", "git_patch") or record.get("git_patch")),
        usage=usage_of(at(record, "metrics", "accumulated_token_usage")) or run.usage,
        metadata=present(error=record.get("error"), cost=at(record, "metrics", "accumulated_cost")),
        answer_key=present(patch=first(record.get("instance"), "patch", "fix_patch")),
    )


def read_events(events: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    reader = _Events()
    for step, event in events.items():
        stamp = {"timestamp": moment(event.get("timestamp")), "source_step": step}
        reader.steps[text(event.get("id"))] = step
        if first(event, "action", "observation") in SILENT:
            continue
        if "action" in event:
            reader.add_action(event, stamp)
        elif "observation" in event:
            reader.add_observation(event, stamp)
    yield reader.draft.finish(
        "openhands", agent="OpenHands", model=reader.model, tools=reader.tools
    )


class _Events:
    def __init__(self) -> None:
        self.draft = RunBuilder()
        self.call_ids: dict[str, str] = {}
        """By the id of the action, which an observation gives as its `cause`."""
        self.steps: dict[str, int] = {}
        """By the id of each event so far."""
        self.response_id: Any = None
        self.model = self.query = ""
        self.tools: tuple[Json, ...] = ()

    def add_action(self, event: Json, stamp: Json) -> None:
        action, args = event["action"], mapping(event.get("args"))
        if action == "system":
            self.tools = tool_schemas(args.get("tools"))
            self.draft.add(Message("system", text(args.get("content")), **stamp))
        elif action == "recall":
            self.query = text(args.get("query"))
        elif action == "condensation":
            openhands_sdk.condense(self.draft, text(args.get("summary")), self._forgotten(args))
        elif action == "message" and not event.get("source"):
            said = text(args.get("content"))
            self.draft.add(UnknownRole("user", said, speaker="no source", **stamp))
        elif action == "message":
            role: Role = "assistant" if event.get("source") == "agent" else "user"
            self.draft.add(Message(role, text(args.get("content")), **stamp))
        else:
            self._add_call(event, args, stamp)

    def _forgotten(self, args: Json) -> Iterator[int | None]:
        """A list of ids, or a range of them with both ends included."""
        start, end = (count(args.get(f"forgotten_events_{side}_id")) for side in ("start", "end"))
        listed = as_list(args.get("forgotten_event_ids"))
        if not listed and start is not None and end is not None:
            listed = [one for one in self.steps if start <= (count(one) or 0) <= end]
        return (self.steps.get(text(one)) for one in listed)

    def _add_call(self, event: Json, args: Json, stamp: Json) -> None:
        call = _call(event, args)
        self.call_ids[text(event.get("id"))] = call.id
        if event.get("source") not in ("agent", None):
            self.draft.add(Message("user", tool_calls=(call,), **stamp))
            return
        response = at(event, "tool_call_metadata", "model_response")
        said = at(response, "choices", 0, "message")
        self.model = self.model or text(at(response, "model"))
        content = text(said.get("content") if isinstance(said, dict) else args.get("thought"))
        reasoning = text(at(said, "reasoning_content"))
        reply = Message(
            "assistant", content, reasoning, (call,), usage=usage_of(at(response, "usage")), **stamp
        )
        same_reply = at(response, "id") and at(response, "id") == self.response_id
        (self.draft.continue_reply if same_reply else self.draft.add)(reply)
        self.response_id = at(response, "id")

    def add_observation(self, event: Json, stamp: Json) -> None:
        extras = mapping(event.get("extras"))
        if event["observation"] == "recall":
            knowledge = (
                text(k.get("content")) for k in objects(extras.get("microagent_knowledge"))
            )
            if recalled := joined(text(extras.get("repo_instructions")), *knowledge):
                self.draft.events.append(
                    Recall(turn=self.draft.turn + 1, intent=self.query, pages=(), text=recalled)
                )
            return
        code = first(extras.get("metadata"), "exit_code") or extras.get("exit_code")
        # -1 is a command that is still running.
        failed = event["observation"] == "error" or extras.get("error") or code not in (None, 0, -1)
        content = text(event.get("content")) + text(at(extras, "metadata", "suffix"))
        call_id = self.call_ids.get(text(event.get("cause"))) or at(
            event, "tool_call_metadata", "tool_call_id"
        )
        if call_id:
            error = True if failed else False if code == 0 else None
            self.draft.add(replace(tool_result(content, call_id, error=error), **stamp))
        else:
            self.draft.add(
                Message("user", content, is_error=bool(failed), from_harness=True, **stamp)
            )


def _call(event: Json, args: Json) -> ToolCall:
    """The call as the model wrote it, where that was kept. `args` is OpenHands' translation."""
    metadata = mapping(event.get("tool_call_metadata"))
    for written in objects(at(metadata, "model_response", "choices", 0, "message", "tool_calls")):
        if written.get("id") == metadata.get("tool_call_id"):
            return read_call(written)
    return read_call(
        {
            "id": metadata.get("tool_call_id") or f"event_{text(event.get('id'))}",
            "name": metadata.get("function_name") or event["action"],
            "arguments": {key: value for key, value in present(**args).items() if key != "thought"},
        }
    )
