"""The papers' comparisons, as the arms of an experiment."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from memory.rollouts.design import Arm
from memory.settings import REMINDER_MODES, MemorySettings

KEPT_TURNS = 4


def policies(
    base: MemorySettings,
    names: Sequence[str] = ("none", "discard-tool", "recent-k", "summary", "sam"),
) -> list[Arm]:
    return _against_first({name: replace(base, policy=name) for name in names})


def recall(base: MemorySettings) -> list[Arm]:
    modes = {"sam": "fold", "cues only": "cues", "recent pages": "recent", "raw pages": "raw"}
    return _against_first({name: replace(base, recall=mode) for name, mode in modes.items()})


def reminders(base: MemorySettings) -> list[Arm]:
    """Over recent-k, so that a reminder is the only way for an old fact to come back."""
    modes = dict.fromkeys(("off", *REMINDER_MODES))
    return _against_first({m: replace(base, policy="recent-k", reminders=m) for m in modes})


def page_sizes(base: MemorySettings) -> list[Arm]:
    """Pages are cut from what one trigger's worth of turns leaves, so none can be larger."""
    sizes = dict.fromkeys(max(base.trigger_tokens // part, 50) for part in (2, 8, 4, 1))
    arms = _against_first({f"{n:,}-token pages": replace(base, page_tokens=n) for n in sizes})
    return sorted(arms, key=lambda arm: arm.settings.page_tokens)


def plan_stress(base: MemorySettings) -> list[Arm]:
    evicting = replace(base, keep_turns=KEPT_TURNS)
    against = {"naive": "none", "plan-protected": "naive", "probe-gated": "naive"}
    return [
        Arm("none", replace(base, policy="none")),
        *(Arm(name, replace(evicting, policy=name), other) for name, other in against.items()),
    ]


def _against_first(settings: dict[str, MemorySettings]) -> list[Arm]:
    first = next(iter(settings))
    return [Arm(name, each, "" if name == first else first) for name, each in settings.items()]


class Preset(NamedTuple):
    title: str
    arms: Callable[[MemorySettings], list[Arm]]
    defaults: dict[str, Any]
    """Fields of the design, for where the user gives none."""


PRESETS = {
    "policies": Preset("SAM against its baselines", policies, {}),
    "recall": Preset("Recall ablations", recall, {}),
    "reminders": Preset("Reminder ablations", reminders, {}),
    "page-size": Preset("Page-size sweep", page_sizes, {}),
    "plan-stress": Preset(
        "Plan stress test", plan_stress, {"tasks": 30, "attempts": 5, "plan_step": 2}
    ),
    "trees": Preset("OAT-GRPO trees", lambda base: policies(base, ["sam"]), {"attempts": 1}),
}
