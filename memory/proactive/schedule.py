"""When the memory agent is asked, under the schedule that does not ask before every turn.

Only these functions see the reply that the agent proposes. They see no result of it, so a replay
asks at the same turns as a live run would.
"""

from collections.abc import Sequence

from memory.paging.blockers import FINISHING_TOOLS
from memory.paging.tool import TOOL_NAME
from memory.state.requests import WINDOW_TURNS
from memory.text.effects import ToolEffects
from memory.text.steps import steps_of
from memory.transcript import Message, ToolCall, Turn

SHELLS = ("bash", "sh", "shell", "mswea_bash_command")
ANSWER_MARKS = ("<answer>", "final answer")


def repeats_error(turns: Sequence[Turn]) -> bool:
    """Whether the latest turn failed as a recent one did: in the same call, or the same words."""
    *earlier, latest = turns[-WINDOW_TURNS:]
    failures = _failures(latest)
    return bool(failures) and any(failures & _failures(turn) for turn in earlier)


def changes_something(reply: Message, effects: ToolEffects) -> bool:
    calls = reply.tool_calls or _written_commands(reply.content)
    return any(call.name != TOOL_NAME and effects.changes(call) for call in calls)


def is_final(reply: Message, latest: Turn) -> bool:
    """Nothing tells a live memory whether a person will answer. So an agent that stops using
    tools is taken to have finished, unless it ends on a question."""
    if reply.tool_calls:
        return any(call.name in FINISHING_TOOLS for call in reply.tool_calls)
    words = reply.content.strip().lower()
    if any(mark in words for mark in ANSWER_MARKS):
        return True
    return bool(words and latest.tool_calls) and not {"?", "？"} & set(words.rpartition("\n\n")[2])


def _failures(turn: Turn) -> set[tuple[str, str]]:
    failed = [step for step in steps_of(turn) if step.failed]
    same_words = {(step.call.name, step.complaint) for step in failed if step.complaint}
    return same_words | {("", step.signature) for step in failed}


def _written_commands(text: str) -> tuple[ToolCall, ...]:
    """Agents without tool calls write their commands in fenced blocks."""
    blocks = (block.partition("\n") for block in text.split("```")[1::2])
    return tuple(ToolCall("", "bash", code) for kind, _, code in blocks if kind in SHELLS and code)
