"""One measurement: replay pairing over many runs, then the curves and the probe."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct

from memory.errors import Refused
from memory.plans import probe as probing
from memory.plans.curves import Curves, summarise
from memory.plans.finding import find_plan, plan_at
from memory.plans.local_model import LocalModel
from memory.plans.pairing import Pairing, TooLong, pair
from memory.plans.probe import Probe, ProbeScores, Rows, Transfer
from memory.progress import Progress, no_progress
from memory.transcript import Turn, seen_turns

NO_PLAN = "No plan was found that has a turn after it."


class Options(Struct, frozen=True, omit_defaults=True):
    steps: int | None = None
    """Measure no further than this many steps after the plan."""
    max_tokens: int | None = None
    """Leave out runs longer than this, even where the model could read them."""
    strict: bool = False
    """Fit the probe to the signal under strict stripping."""
    threshold: float | None = None
    transfer: Probe | None = None


@dataclass(frozen=True)
class RunToMeasure:
    """A run to measure."""

    run: int
    task: str
    turns: Sequence[Turn]
    plan_turn: int | None = None
    """Where a reviewer put the plan."""


class UnmeasuredRun(Struct, frozen=True):
    run: int
    cause: Literal["no_plan", "too_long", "unusable"]
    reason: str


class Summary(Struct, frozen=True):
    device: str
    runs: int
    has_reasoning: bool
    curves: Curves
    left_out: tuple[UnmeasuredRun, ...]
    scores: ProbeScores | None = None
    no_probe: str = ""
    """Why no probe could be fitted."""
    transfer: Transfer | None = None


@dataclass(frozen=True)
class Measured:
    summary: Summary
    pairings: dict[int, Pairing]
    probe: Probe | None = None
    alarms: dict[int, int] = field(default_factory=dict)
    """By run: the first step at which a probe fitted without its task says the plan has faded."""


def measure(
    model: LocalModel,
    subjects: Iterable[RunToMeasure],
    options: Options,
    progress: Progress = no_progress,
    total: int | None = None,
) -> Measured:
    import numpy as np

    foreign = options.transfer
    foreign_layer = foreign.layer_in(model.name, model.layers, model.width) if foreign else 0
    pairings: dict[int, Pairing] = {}
    tasks: dict[int, str] = {}
    left_out = []
    # The peak layer is known only at the end, and a large model's states take megabytes a step.
    with TemporaryDirectory(prefix="cuebook-states-") as folder:
        for done, subject in enumerate(subjects):
            report = partial(progress, done, total, f"Run {subject.run}")
            report()
            try:
                turns, chosen = seen_turns(subject.turns), subject.plan_turn
                plan = find_plan(turns) if chosen is None else plan_at(turns, chosen)
                if not plan or plan.turn == len(turns) - 1:
                    left_out.append(UnmeasuredRun(subject.run, "no_plan", NO_PLAN))
                    continue
                pairings[subject.run], states = pair(
                    model,
                    turns,
                    plan,
                    steps=options.steps,
                    max_tokens=options.max_tokens,
                    on_chunk=report,
                )
            except TooLong as refusal:
                left_out.append(UnmeasuredRun(subject.run, "too_long", str(refusal)))
            except Refused as refusal:
                left_out.append(UnmeasuredRun(subject.run, "unusable", str(refusal)))
            else:
                tasks[subject.run] = subject.task
                np.save(Path(folder, f"{subject.run}.npy"), states)
        if not pairings:
            raise Refused(_why_nothing(left_out))

        curves = summarise(reading for p in pairings.values() for reading in p.readings)
        rows_at = partial(_rows, Path(folder), pairings, tasks, options.strict)
        rows = rows_at(curves.peak_layer)
        transfer = (
            probing.transfer(foreign, foreign_layer, rows_at(foreign_layer)) if foreign else None
        )

    summary = partial(
        Summary,
        device=model.device,
        runs=len(pairings),
        has_reasoning=any(pairing.has_reasoning for pairing in pairings.values()),
        curves=curves,
        left_out=tuple(left_out),
        transfer=transfer,
    )
    threshold = options.threshold or rows.threshold
    try:
        scores, predicted = probing.cross_validate(rows, threshold)
    except Refused as refusal:
        return Measured(summary(no_probe=str(refusal)), pairings)
    weights, intercept = probing.fit(rows.states, rows.signals)
    probe = Probe(
        model.name, curves.peak_layer, model.layers, threshold, intercept, tuple(weights.tolist())
    )
    by_run = np.split(predicted, np.flatnonzero(rows.steps == 1)[1:])
    alarms = {
        run: int(faded[0]) + 1
        for run, values in zip(pairings, by_run, strict=True)
        if len(faded := np.flatnonzero(values < threshold))
    }
    return Measured(summary(scores=scores), pairings, probe, alarms)


def _rows(
    folder: Path, pairings: dict[int, Pairing], tasks: dict[int, str], strict: bool, layer: int
) -> Rows:
    import numpy as np

    rows = []
    for run, pairing in pairings.items():
        states = np.array(np.load(folder / f"{run}.npy", mmap_mode="r")[:, layer - 1])
        for state, reading in zip(states, pairing.readings, strict=True):
            if reading.step >= 1:
                signal = (reading.strict if strict else reading.signal)[layer - 1]
                rows.append((state, signal, reading.step, tasks[run]))
    return Rows(*map(np.array, zip(*rows, strict=True)))


def _why_nothing(left_out: Sequence[UnmeasuredRun]) -> str:
    if not left_out:
        return "There are no runs to measure. Import some first."
    refused = [entry for entry in left_out if entry.cause != "no_plan"]
    if not refused:
        return f"{NO_PLAN} Open a run and mark the turn that holds its plan."
    examples = " ".join(f"Run {entry.run}: {entry.reason}" for entry in refused[:3])
    return f"No run with a plan could be measured ({len(refused)} tried). {examples}"
