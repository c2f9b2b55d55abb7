"""Harbor's Agent Trajectory Interchange Format, with continuations and sub-agents."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.events import Intervention
from memory.files.json_values import (
    Json,
    as_list,
    at,
    first,
    joined,
    mapping,
    moment,
    objects,
    present,
    text,
    usage_of,
)
from memory.formats.messages.actions import with_calls
from memory.formats.messages.builder import Keeps, RunBuilder
from memory.formats.messages.content import content_text
from memory.formats.messages.conversation import tool_schemas
from memory.formats.messages.images import images_in
from memory.formats.messages.message import read_call, tool_result
from memory.formats.messages.protocols import tagged_calls, terminus_commands
from memory.formats.readers.image_files import embed_image_files
from memory.formats.readers.log_file import LogFile
from memory.formats.readers.proactive import with_memory_log
from memory.transcript import Message, Role, Transcript

SOURCES = {"system": "system", "user": "user", "agent": "agent", "assistant": "agent"}
FILLER = re.compile(r"Executed \S+ \S+|\(tool use\)")


def recognises(record: Json) -> bool:
    return text(record.get("schema_version")).upper().startswith("ATIF-V")


def read(record: Json, place: LogFile, parent: str = "", call_id: str = "") -> Iterator[Transcript]:
    parts, missing = _with_continuations(record, place)
    for part, part_place in parts:
        embed_image_files(part, part_place)
    steps = [step for part, _ in parts for step in as_list(part.get("steps"))]
    agent = mapping(record.get("agent"))
    draft = _Steps(in_pieces=agent.get("name") == "claude-code", steps=steps).read()
    totals = mapping(parts[-1][0].get("final_metrics"))
    source_id = text(first(record, "trajectory_id", "session_id"))
    if parent and source_id in ("", parent):
        source_id = f"{parent}/{call_id}"
    models = (at(step, "model_name") for step in steps)
    run = draft.finish(
        "atif",
        source_id=source_id,
        parent_source_id=parent,
        parent_call_id=call_id,
        agent=text(agent.get("name")),
        model=text(agent.get("model_name") or next(filter(None, models), "")),
        tools=tool_schemas(agent.get("tool_definitions")),
        usage=usage_of({key.removeprefix("total_"): value for key, value in totals.items()}),
        metadata=present(version=agent.get("version"), cost=totals.get("total_cost_usd")),
        incomplete=missing,
        **_exported_fields(record),
    )
    yield run if parent else with_memory_log(run, place)
    for part, part_place in parts:
        for child, child_place, child_call in _sub_agents(part, part_place):
            yield from read(child, child_place, source_id or "unnamed", child_call)


def _exported_fields(record: Json) -> dict[str, Any]:
    """What Cuebook's own ATIF export keeps in `extra`, as the format has no place for it."""
    extra = mapping(at(record, "extra", "cuebook"))
    fields: dict[str, Any] = {
        key: text(extra.get(key)) for key in ("task_id", "attempt", "benchmark")
    }
    if extra.get("outcome") in ("success", "failure"):
        fields["outcome"] = extra["outcome"]
    return fields


def _with_continuations(record: Json, place: LogFile) -> tuple[list[tuple[Json, LogFile]], str]:
    parts = [(record, place)]
    while reference := text(parts[-1][0].get("continued_trajectory_ref")):
        following = parts[-1][1].absorb(reference, recognises)
        if following is None:
            return parts, f"The run goes on in {reference[:200]}, which was not given."
        parts.append(following)
    return parts, ""


def _sub_agents(record: Json, place: LogFile) -> Iterator[tuple[Json, LogFile, str]]:
    callers = {}
    for step in objects(record.get("steps")):
        for result in objects(at(step, "observation", "results")):
            call_id = text(result.get("source_call_id"))
            for reference in objects(result.get("subagent_trajectory_ref")):
                callers[text(reference.get("trajectory_id"))] = call_id
                if child := place.absorb(text(reference.get("trajectory_path")), recognises):
                    yield *child, call_id
    for embedded in objects(record.get("subagent_trajectories")):
        yield embedded, place, callers.get(text(embedded.get("trajectory_id")), "")


class _Steps:
    def __init__(self, in_pieces: bool, steps: list[Any]) -> None:
        self.steps = steps
        self.in_pieces = in_pieces and any(at(step, "metrics") for step in steps)
        """Harbor makes several steps of one Claude Code reply, and gives metrics to the first."""
        self.has_calls = any(at(step, "tool_calls") for step in steps)
        self.draft = RunBuilder()

    def read(self) -> RunBuilder:
        previous: Json = {}
        for position, step in enumerate(self.steps):
            source = SOURCES.get(text(at(step, "source")).strip().lower())
            if source is None:
                raise Refused(f"step {position + 1} has no `source` of system, user or agent.")
            step["source"] = source
            stamp = {"timestamp": moment(step.get("timestamp")), "source_step": position}
            if step.get("is_copied_context"):
                self._add_copied(step, stamp)
            else:
                self._add(step, stamp, previous)
            previous = step
        return self.draft

    def _add_copied(self, step: Json, stamp: Json) -> None:
        """Context carried over a compaction. What is not a repeat is the hand-over itself."""
        content = content_text(step.get("message"))
        if not self.draft.turn:
            role: Role = "system" if step["source"] == "system" else "user"
            self.draft.add(Message(role, content, from_harness=bool(self.draft.messages), **stamp))
        elif content and content not in self._said:
            self.draft.add_summary(Message("user", content, **stamp))

    def _carried_over(self, position: int) -> Keeps:
        """The opening, and the steps that are copied in again after the one at `position`."""
        following = (self.steps[n] for n in range(position + 1, len(self.steps)))
        copies = takewhile(lambda step: at(step, "is_copied_context"), following)
        steps = {self._own_positions.get(_essence(step)) for step in copies}
        opening = next((n for n in range(position) if self.steps[n]["source"] == "agent"), position)
        return lambda message: message.source_step in steps or (message.source_step or 0) < opening

    @cached_property
    def _own_positions(self) -> dict[str, int]:
        own = (pair for pair in enumerate(self.steps) if not at(pair[1], "is_copied_context"))
        return {_essence(step): position for position, step in own}

    @cached_property
    def _said(self) -> set[str]:
        own = (step for step in self.steps if not at(step, "is_copied_context"))
        return {content_text(at(step, "message")) for step in own}

    def _add(self, step: Json, stamp: Json, previous: Json) -> None:
        content = content_text(step.get("message"))
        if step["source"] != "agent":
            images = images_in(step.get("message"))
            self.draft.add(Message(step["source"], content, images=images, **stamp))
            notes = [
                content_text(r.get("content")) for r in objects(at(step, "observation", "results"))
            ]
            management = at(step, "extra", "context_management")
            # `append` only adds to the context, and `truncate` does not say what it cut.
            if management and (boundary := at(management, "boundary")) != "append":
                keeps = self._carried_over(stamp["source_step"])
                self.draft.compact(joined(*notes), keeps=keeps, known=boundary == "replace")
            self.draft.add(
                *(Message("user", note, from_harness=True, **stamp) for note in notes if note)
            )
            return
        if reminder := text(at(step, "extra", "memory_context")):
            self.draft.events.append(Intervention(turn=self.draft.turn + 1, text=reminder))
        reply = self._reply(step, content, stamp)
        results = [replace(result, **stamp) for result in _results(step, reply)]
        if self._goes_on(step, previous):
            self.draft.continue_reply(reply, *results)
        else:
            self.draft.add(reply, *results)

    def _goes_on(self, step: Json, previous: Json) -> bool:
        if previous.get("source") != "agent" or previous.get("is_copied_context"):
            return False
        # A stream's first piece is sometimes logged alone, with zeros for metrics.
        stub = (
            not usage_of(previous.get("metrics"))
            and "metrics" in previous
            and not previous.get("tool_calls")
        )
        same_agent = at(step, "extra", "is_sidechain") == at(previous, "extra", "is_sidechain")
        return self.in_pieces and same_agent and (stub or not step.get("metrics"))

    def _reply(self, step: Json, content: str, stamp: Json) -> Message:
        calls = [read_call(call) for call in objects(step.get("tool_calls"))]
        if calls and FILLER.fullmatch(content):
            content = ""
        speaker = (
            "sub-agent" if at(step, "extra", "is_sidechain") else text(at(step, "extra", "speaker"))
        )
        reasoning = text(step.get("reasoning_content"))
        usage = usage_of(step.get("metrics"))
        reply = Message(
            "assistant", content, reasoning, tuple(calls), speaker=speaker, usage=usage, **stamp
        )
        return reply if self.has_calls else with_calls(reply, (terminus_commands, tagged_calls))


def _essence(step: Json) -> str:
    return content_text(at(step, "message")) + text(at(step, "tool_calls"))


def _results(step: Json, reply: Message) -> Iterator[Message]:
    results = objects(at(step, "observation", "results"))
    answered = {text(result.get("source_call_id")) for result in results}
    waiting = sum(not call.id or call.id not in answered for call in reply.tool_calls)
    # Harbor appends the result's metadata, and its output a second time, to what the agent saw.
    seen = at(step, "extra", "tool_result_metadata", "raw_tool_result", "content")
    for result in results:
        content = seen if seen is not None and len(results) == 1 else result.get("content")
        if result.get("source_call_id") or waiting:
            waiting -= not result.get("source_call_id")
            error = first(result.get("extra"), "is_error", "tool_result_is_error")
            error = at(step, "extra", "tool_result_is_error") if error is None else error
            yield tool_result(content, result.get("source_call_id"), error=error)
        elif content:
            yield Message(
                "user", content_text(content), from_harness=True, images=images_in(content)
            )
