"""Policies: the rules that decide what the agent sees at a turn."""

from memory.errors import Refused
from memory.policies.base import Policy
from memory.policies.baselines import DiscardTool, KeepAll, RecentK, RollingSummary
from memory.policies.plans import PLAN_POLICIES
from memory.policies.sam import Sam

POLICIES: dict[str, type[Policy]] = {
    "sam": Sam,
    "recent-k": RecentK,
    "discard-tool": DiscardTool,
    "summary": RollingSummary,
    "none": KeepAll,
    **PLAN_POLICIES,
}


def find_policy(name: str) -> type[Policy]:
    if name not in POLICIES:
        raise Refused(f"There is no policy called {name!r}. Choose from {', '.join(POLICIES)}.")
    return POLICIES[name]
