"""Writes a run in Harbor's Agent Trajectory Interchange Format."""

from collections import defaultdict
from collections.abc import Iterator

from memory.events import AnyEvent, Compaction, Intervention
from memory.files.json_values import Json, present
from memory.transcript import Message, Transcript, Turn, Usage

SCHEMA_VERSION = "ATIF-v1.7"


def to_atif(run: Transcript) -> Json:
    """The run with its recorded compactions and reminders. ATIF has no place for labels, nor for
    messages that the agent went on without, which a trainer would take for seen."""
    events = defaultdict(list)
    for event in run.events:
        events[event.turn].append(event)
    opening = len(run.turns[0].messages) if run.turns else 0
    steps = [step for turn in run.turns for step in _steps(turn, events[turn.number], opening)]
    agent = {"name": run.agent or "unknown", "version": str(run.metadata.get("version", "unknown"))}
    ids = present(task_id=run.task_id, attempt=run.attempt, benchmark=run.benchmark)
    totals = {f"total_{name}": count for name, count in _metrics(run.usage).items()}
    return {
        "schema_version": SCHEMA_VERSION,
        **present(session_id=run.source_id),
        "agent": agent | present(model_name=run.model, tool_definitions=list(run.tools)),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": {**totals, "total_steps": len(steps)},
        "extra": {"cuebook": {**ids, "outcome": run.outcome}},
    }


def _steps(turn: Turn, events: list[AnyEvent], opening: int) -> Iterator[Json]:
    steps: list[Json] = []
    # A result may name only a call of its own step, and only agents' steps have calls.
    known = {call.id for call in turn.tool_calls}
    for message in turn.messages:
        if message.unseen:
            continue
        if message.role != "tool":
            steps.append(_step(message))
            continue
        if not steps:
            steps.append({"source": "system", "message": ""})
        step = steps[0] if message.call_id in known else steps[-1]
        result = present(source_call_id=message.call_id if message.call_id in known else "")
        result |= {"content": message.content, "extra": {"is_error": message.is_error}}
        step.setdefault("observation", {"results": []})["results"].append(result)
    for event in events:
        if isinstance(event, Compaction):
            is_whole = event.known and max(event.kept, default=-1) < opening
            boundary = "replace" if is_whole and event.last_turn == turn.number - 1 else "truncate"
            management = {"context_management": {"type": "compaction", "boundary": boundary}}
            yield {"source": "system", "message": "", "extra": management}
        elif isinstance(event, Intervention) and event.text and steps:
            steps[0].setdefault("extra", {})["memory_context"] = event.text
    yield from steps


def _step(message: Message) -> Json:
    timestamp = present(timestamp=message.timestamp and message.timestamp.isoformat())
    if message.role != "assistant":
        return {"source": message.role, "message": message.text, **timestamp}
    calls = [
        {
            "tool_call_id": call.id,
            "function_name": call.name,
            "arguments": call.arguments
            if isinstance(call.arguments, dict)
            else {"input": call.arguments},
        }
        for call in message.tool_calls
    ]
    details = present(
        reasoning_content=message.reasoning,
        tool_calls=calls,
        metrics=_metrics(message.usage),
        extra=present(speaker=message.speaker),
    )
    return {"source": "agent", "message": message.content, **timestamp, **details}


def _metrics(usage: Usage | None) -> Json:
    if usage is None:
        return {}
    return {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
