"""The probe at work: whether the plan has faded from a model's state, given a context."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from memory.errors import Refused
from memory.plans.local_model import LocalModel, require_installed
from memory.plans.probe import Probe
from memory.plans.rendering import Style, in_best_style
from memory.transcript import Message

PROBE_VARIABLE = "CUEBOOK_PLAN_PROBE"

# The gateway's threads share one model, which is loaded once and reads one context at a time.
_reading = threading.Lock()
_load = lru_cache(maxsize=1)(LocalModel.load)


def operators_probe() -> Probe:
    if not (path := os.environ.get(PROBE_VARIABLE)):
        raise Refused(
            "The probe-gated policy reads a model's hidden state, and needs a probe. Fit one with "
            f"`cuebook plan-decay --save-probe FILE`, and set {PROBE_VARIABLE} to that file."
        )
    require_installed()
    return Probe.read(Path(path).expanduser())


def read_signal(probe: Probe, messages: Sequence[Message]) -> float:
    """The probe's estimate of the plan signal, before the agent's reply to these messages."""
    with _reading:
        model = _load(probe.model)
        layer = probe.layer_in(model.name, model.layers, model.width)

        def read(style: Style) -> float:
            prompt = model.encode(messages, style)
            if len(prompt) > model.window:
                raise Refused(
                    f"The context has {len(prompt):,} tokens, and the probe's model reads "
                    f"{model.window:,}. Keep fewer turns, or set a smaller budget."
                )
            return float(probe.predict(model.last_states([prompt])[0, layer - 1]))

        return in_best_style(model.styles, read)
