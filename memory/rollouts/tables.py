"""An experiment's figures as tables of text, for the terminal and the page alike."""

from collections.abc import Sequence

from msgspec import Struct

from memory.rollouts.report import LENGTHS, ArmReport, GroupMean
from memory.rollouts.results import ENDINGS
from memory.rollouts.statistics import MeanEstimate

MISSING = "–"
MAX_GROUPS = 12
COSTS = {
    "turns": ("Turns", ".1f"),
    "recalls": ("Recalls", ".1f"),
    "reminders": ("Reminders", ".1f"),
    "resurfacings": ("Plan resurfacings", ".1f"),
    "largest_context": ("Largest context", ",.0f"),
    "agent_tokens": ("Agent tokens", ",.0f"),
    "memory_tokens": ("Memory tokens", ",.0f"),
    "agent_ms": ("Agent ms", ",.0f"),
    "memory_ms": ("Memory ms", ",.0f"),
}


class Table(Struct, frozen=True):
    title: str
    note: str
    columns: list[str]
    rows: list[list[str]]


def tables(reports: Sequence[ArmReport], attempts: int) -> list[Table]:
    """Those of the tables that have rows."""
    made = [
        _success(reports, attempts),
        _differences(reports),
        _groups(reports),
        _by_length(reports),
        _at_trigger(reports),
        _cost(reports),
        _endings(reports),
    ]
    return [table for table in made if table.rows]


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{share:.1%}"


def interval(estimate: MeanEstimate) -> str:
    return f"{estimate.low * 100:.1f} to {estimate.high * 100:.1f}"


def points(gap: float) -> str:
    return f"{gap * 100:+z.1f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _success(reports: Sequence[ArmReport], attempts: int) -> Table:
    return Table(
        "Success",
        "The mean reward of each task's attempts, averaged over tasks. The error and the interval "
        "treat the task as the unit.",
        ["Arm", f"avg@{attempts}", "95% interval", "Standard error", "Tasks", "Rollouts"],
        [
            [r.arm, percent(r.average.mean), interval(r.average), percent(r.average.error),
             f"{r.average.tasks:,}", f"{r.rollouts:,}"]
            for r in reports
        ],
    )  # fmt: skip


def _differences(reports: Sequence[ArmReport]) -> Table:
    return Table(
        "Paired differences",
        "In percentage points, task by task. p is from a two-sided sign-flip test, and is not "
        "corrected for the number of comparisons.",
        ["Arm", "Against", "Difference", "95% interval", "p", "Tasks"],
        [
            [r.arm, r.against, points(gap.mean),
             " to ".join(map(points, gap.interval)) if gap.interval else MISSING,
             p_value(gap.p), f"{gap.pairs:,}"]
            for r in reports
            if (gap := r.difference)
        ],
    )  # fmt: skip


def _groups(reports: Sequence[ArmReport]) -> Table:
    groups = sorted({group for r in reports for group in r.groups})
    shown = groups if len(groups) <= MAX_GROUPS else []
    return Table(
        "By group of tasks",
        "The macro average weights each group alike, and the task-weighted one each task.",
        ["Arm", *(group or "No group" for group in shown), "Macro", "Task-weighted"],
        [
            [r.arm, *(percent(r.groups.get(group)) for group in shown), percent(r.macro),
             percent(r.average.mean)]
            for r in reports
            if len(groups) > 1
        ],
    )  # fmt: skip


def _by_length(reports: Sequence[ArmReport]) -> Table:
    lengths = [length for length in LENGTHS if any(length in r.by_length for r in reports)]
    return Table(
        "By run length",
        "Success by the turns that a rollout took, with the number of rollouts. A policy changes "
        "how long a run gets, so a column need not hold the same tasks for each arm.",
        ["Arm", *(f"{length} turns" for length in lengths)],
        [[r.arm, *(_share(r.by_length.get(length)) for length in lengths)] for r in reports],
    )


def _at_trigger(reports: Sequence[ArmReport]) -> Table:
    return Table(
        "Rollouts that reached the trigger",
        "Confidence is what the agent stated, with the number of rollouts that stated any.",
        ["Arm", "Rollouts", "Accuracy", "Stated confidence", "Tool calls"],
        [
            [r.arm, f"{at.rollouts:,}", percent(at.accuracy), _share(at.confidence),
             f"{at.tool_calls:.1f}"]
            for r in reports
            if (at := r.at_trigger)
        ],
    )  # fmt: skip


def _cost(reports: Sequence[ArmReport]) -> Table:
    spent = [name for name in COSTS if any(getattr(r.cost, name) for r in reports)]
    return Table(
        "Cost of a rollout",
        "Means, without what is zero throughout. Tokens are prompts and replies together. A cached "
        "reply counts at its first cost.",
        ["Arm", *(COSTS[name][0] for name in spent)],
        [[r.arm, *(format(getattr(r.cost, n), COSTS[n][1]) for n in spent)] for r in reports],
    )


def _endings(reports: Sequence[ArmReport]) -> Table:
    endings = [ending for ending in ENDINGS if any(ending in r.endings for r in reports)]
    return Table(
        "How rollouts ended",
        "Every ending is graded and counted above. A rollout carries on past a failed memory call.",
        ["Arm", *(ENDINGS[ending] for ending in endings), "Failed memory calls"],
        [
            [r.arm, *(f"{r.endings.get(e, 0):,}" for e in endings), f"{r.memory_failures:,}"]
            for r in reports
        ],
    )


def _share(share: GroupMean | None) -> str:
    return f"{share.mean:.1%} ({share.rollouts:,})" if share else MISSING
