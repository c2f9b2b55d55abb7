"""The papers' comparisons, as the arms of an experiment."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from memory.errors import Refused
from memory.rollouts.design import Arm, Design
from memory.settings import PAPER, REMINDER_MODES, MemorySettings, for_trigger

KEPT_TURNS = 4
TREES = "trees"
TRIGGER_TOKENS = 3_000
"""Small enough that most generated tasks outgrow it."""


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


def plan_stress(base: MemorySettings, fourth: str = "probe-gated") -> list[Arm]:
    evicting = replace(base, keep_turns=KEPT_TURNS)
    against = {"naive": "none", "plan-protected": "naive", fourth: "naive"}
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
    defaults: dict[str, Any] = {}
    """For where the user gives none."""


# The paper evicts by steps, so the budget is made too large to matter.
_STRESS = {"tasks": 30, "attempts": 5, "plan_step": 2, "trigger_tokens": PAPER.trigger_tokens}
PRESETS = {
    "policies": Preset("SAM against its baselines", policies),
    "recall": Preset("Recall ablations", recall),
    "reminders": Preset("Reminder ablations", reminders),
    "page-size": Preset("Page-size sweep", page_sizes),
    "plan-stress": Preset("Plan stress test", plan_stress, _STRESS),
    "plan-restated": Preset(
        "Plan stress test, without a probe", partial(plan_stress, fourth="plan-restated"), _STRESS
    ),
    TREES: Preset("OAT-GRPO trees", partial(policies, names=["sam"]), {"attempts": 1}),
}
MEMORY_CHOICES = ("trigger_tokens", "page_tokens", "reminders", "keep_turns")


def make_design(preset: str = "policies", names: Sequence[str] = (), **choices: Any) -> Design:
    """A checked design. `names` are policies to compare, and a choice of None is left open."""
    given = {name: value for name, value in choices.items() if value is not None}
    fields = PRESETS[preset].defaults | given
    fields["keep_temperature"] = "temperature" in given
    chosen = {name: fields.pop(name) for name in MEMORY_CHOICES if name in fields}
    sized = for_trigger(chosen.get("trigger_tokens", TRIGGER_TOKENS), chosen.get("page_tokens"))
    base = replace(sized, generated_recalls=False, plan_turn=fields.get("plan_step"))
    base = replace(base, **{"reminders": "off"} | chosen)
    if names and preset != "policies":
        raise Refused(f"The {preset} preset has its own arms. Leave out either it or the policies.")
    if (preset == TREES) != ("tree" in fields):
        raise Refused("Trees need both the trees preset and the model that is being trained.")
    arms = policies(base, names) if names else PRESETS[preset].arms(base)
    design = Design(arms=tuple(arms), preset="" if names else preset, **fields)
    design.check()
    return design
