"""What the tables need to know of one rollout."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from memory.transcript import Outcome

Ending = Literal["answered", "turn_cap", "token_cap", "overflow", "no_reply"]
ENDINGS: dict[Ending, str] = {
    "answered": "Answered",
    "turn_cap": "Turn cap",
    "token_cap": "Token cap",
    "overflow": "Context overflow",
    "no_reply": "No usable reply",
}


class Result(Struct, frozen=True, kw_only=True):
    """Results are stored, so fields only get added."""

    task: str
    group: str = ""
    reward: float
    ending: Ending = "answered"
    turns: int = 0
    """The agent's messages, so without turn 0."""
    tool_calls: int = 0
    """Calls to the environment. Calls to the memory tool count as recalls."""
    recalls: int = 0
    reminders: int = 0
    resurfacings: int = 0
    """Turns before which a policy restated the plan."""
    memory_failures: int = 0
    triggered: bool = False
    """The turns outgrew the trigger before the agent's last message."""
    confidence: float | None = None
    largest_context: int = 0
    agent_tokens: int = 0
    memory_tokens: int = 0
    agent_ms: float = 0
    memory_ms: float = 0

    @property
    def succeeded(self) -> bool:
        return self.reward >= 1

    def regraded(self, outcome: Outcome) -> "Result":
        """Exact match can be wrong, so a person's correction of the run's outcome wins."""
        if outcome == "unknown" or self.succeeded == (outcome == "success"):
            return self
        return replace(self, reward=float(outcome == "success"))
