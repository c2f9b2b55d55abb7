"""Reads the demo's scripts. Each folder under `runs/` has an agent, and a file for each task."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from memory.events import Compaction, Forgetting
from memory.transcript import GraderReport, Message, Outcome, ToolCall, Transcript, split_turns

RUNS = Path(__file__).parent / "runs"
AGENT_FILE = "agent.toml"


class Tool(Struct, forbid_unknown_fields=True):
    description: str
    parameters: dict[str, str]
    """Each parameter's JSON type."""


class DemoAgent(Struct, forbid_unknown_fields=True):
    system: str
    tools: dict[str, Tool]


class Slip(Struct, forbid_unknown_fields=True):
    """The mistake that the script was written around. It joins the run's answer key."""

    forgetting: Forgetting | None = None


class ScriptedTurn(Struct, forbid_unknown_fields=True):
    thinks: str = ""
    says: str = ""
    tool: str = ""
    arguments: dict[str, Any] = {}
    result: str = ""
    error: str = ""
    reply: str = ""
    """What the user says next."""
    compaction: str = ""
    """The summary that replaced all earlier turns, just before this one."""
    slip: Slip | None = None


class DemoAttempt(Struct, forbid_unknown_fields=True):
    model: str
    outcome: Outcome
    turns: list[ScriptedTurn]
    submission: str = ""
    report: GraderReport = GraderReport()
    answer_key: dict[str, Any] = {}


class DemoTask(Struct, forbid_unknown_fields=True):
    request: str
    attempts: list[DemoAttempt]
    shared: list[ScriptedTurn] = []
    """The turns that every attempt opens with."""


def transcripts() -> list[Transcript]:
    found: list[Transcript] = []
    for agent_file in sorted(RUNS.glob(f"*/{AGENT_FILE}")):
        agent = msgspec.toml.decode(agent_file.read_bytes(), type=DemoAgent)
        for path in sorted(set(agent_file.parent.glob("*.toml")) - {agent_file}):
            found += _attempts(path, agent)
    return found


def _attempts(path: Path, agent: DemoAgent) -> Iterator[Transcript]:
    task = msgspec.toml.decode(path.read_bytes(), type=DemoTask)
    for number, attempt in enumerate(task.attempts, 1):
        script = dict(enumerate(task.shared + attempt.turns, 1))
        messages = [Message("system", agent.system.strip()), Message("user", task.request.strip())]
        messages += (message for item in script.items() for message in _messages(*item))
        yield Transcript(
            format="demo",
            turns=split_turns(
                msgspec.structs.replace(message, source_step=step)
                for step, message in enumerate(messages)
            ),
            benchmark=f"demo/{path.parent.name}",
            task_id=path.stem,
            attempt=str(number),
            agent=f"{path.parent.name}-agent",
            model=attempt.model,
            outcome=attempt.outcome,
            reward=(reward := float(attempt.outcome == "success")),
            scores={"reward": reward},
            report=attempt.report,
            submission=attempt.submission,
            tools=tuple(_schema(name, tool) for name, tool in agent.tools.items()),
            metadata={"synthetic": True},
            answer_key=attempt.answer_key | _slip(script),
            events=tuple(
                Compaction(turn=at, first_turn=1, last_turn=at - 1, summary=turn.compaction.strip())
                for at, turn in script.items()
                if turn.compaction
            ),
        )


def _messages(number: int, turn: ScriptedTurn) -> Iterator[Message]:
    calls = (ToolCall(f"call_{number}", turn.tool, turn.arguments),) if turn.tool else ()
    yield Message("assistant", turn.says.strip(), turn.thinks.strip(), calls)
    for call in calls:
        content = (turn.error or turn.result).rstrip()
        yield Message(
            "tool", content, call_id=call.id, tool_name=call.name, is_error=bool(turn.error)
        )
    if turn.reply:
        yield Message("user", turn.reply.strip())


def _slip(script: dict[int, ScriptedTurn]) -> dict[str, Any]:
    for number, turn in script.items():
        if turn.slip:
            return {"pivot_turn": number, **msgspec.structs.asdict(turn.slip)}
    return {}


def _schema(name: str, tool: Tool) -> dict[str, Any]:
    properties = {parameter: {"type": kind} for parameter, kind in tool.parameters.items()}
    return {
        "type": "function",
        "function": {
            "name": name,
            "description": tool.description,
            "parameters": {"type": "object", "properties": properties},
        },
    }
