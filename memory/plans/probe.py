"""The probe: ridge regression from one layer's state to the plan signal, and the tests of it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta, Struct

from memory.errors import Refused

if TYPE_CHECKING:
    from numpy import ndarray

MIN_TASKS = 3
FOLDS = 5
SHUFFLES = 5
# The paper's threshold is 0.15 where its peak layer reads 0.686. Models differ tenfold in scale.
THRESHOLD_SHARE = 0.15 / 0.686


class Probe(Struct, frozen=True):
    """Stored as JSON, so that loading one runs nobody's code."""

    model: str
    layer: Annotated[int, Meta(ge=1)]
    layers: Annotated[int, Meta(ge=1)]
    threshold: float
    """Under this, the plan counts as faded."""
    intercept: float
    weights: tuple[float, ...]

    def predict(self, states: ndarray) -> ndarray:
        return states @ self.weights + self.intercept

    def layer_in(self, name: str, layers: int, width: int) -> int:
        """The layer at the same relative depth in another model, which must be as wide."""
        if width != len(self.weights):
            raise Refused(
                f"The probe was fitted on {self.model}, whose states are {len(self.weights)} wide, "
                f"and those of {name} are {width}. Use a model of the same width."
            )
        return min(layers, max(1, round(self.layer * layers / self.layers)))

    @classmethod
    def read(cls, path: Path) -> Probe:
        try:
            return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=cls)
        except (OSError, ValueError) as error:
            raise Refused(
                f"{path.name} cannot be read as a probe: {getattr(error, 'strerror', error)}. "
                "Write one with `cuebook plan-decay --save-probe FILE`."
            ) from error


class Score(Struct, frozen=True):
    r2: float | None
    auroc: float | None
    """For telling steps over the threshold from the rest. None if all lie on one side."""


class ProbeScores(Struct, frozen=True):
    """Every prediction scored here was made by a fit that had not seen the run's task."""

    probe: Score
    step_only: Score
    """Predicting the mean signal of the step, with no hidden state."""
    shuffled: Score
    """The probe refitted with the signals dealt out at random."""
    shuffled_within_step: Score
    """The same, dealing among rows of one step: what a probe that only reads the step can do."""
    rows: int
    tasks: int
    folds: int

    def titled(self) -> list[tuple[str, Score]]:
        return [
            ("Probe", self.probe),
            ("Step number alone", self.step_only),
            ("Shuffled", self.shuffled),
            ("Shuffled within each step", self.shuffled_within_step),
        ]


class Transfer(Struct, frozen=True):
    """Another probe, applied unchanged to these runs."""

    model: str
    layer: int
    score: Score
    angle: float | None
    """In degrees, from the direction of a probe fitted here at the same layer."""


@dataclass(frozen=True)
class Rows:
    """One row for each step after the plan, in each run, at one layer."""

    states: ndarray
    signals: ndarray
    steps: ndarray
    tasks: ndarray

    @property
    def threshold(self) -> float:
        return THRESHOLD_SHARE * float(self.signals[self.steps == 1].mean())


def fit(states: ndarray, signals: ndarray) -> tuple[ndarray, float]:
    """Weights and an intercept that apply to raw states."""
    import numpy as np
    from sklearn.linear_model import RidgeCV
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    scaled = scaler.fit_transform(states.astype(np.float64))
    ridge = RidgeCV(alphas=np.logspace(0, 5, 11)).fit(scaled, signals)
    weights = ridge.coef_ / scaler.scale_
    return weights, float(ridge.intercept_ - weights @ scaler.mean_)


def cross_validate(rows: Rows, threshold: float) -> tuple[ProbeScores, ndarray]:
    """The probe's scores beside its controls, and its held-out prediction for each row."""
    import numpy as np
    from sklearn.model_selection import GroupKFold

    tasks = len(set(rows.tasks))
    if tasks < MIN_TASKS:
        raise Refused(
            f"A probe is tested on tasks that it has not seen, which takes at least {MIN_TASKS}, "
            f"and these runs have {tasks}. Measure runs of more tasks."
        )
    folds = list(GroupKFold(min(FOLDS, tasks)).split(rows.states, groups=rows.tasks))
    random = np.random.default_rng(0)

    def held_out(signals: ndarray) -> ndarray:
        predicted = np.empty(len(signals))
        for train, test in folds:
            weights, intercept = fit(rows.states[train], signals[train])
            predicted[test] = rows.states[test] @ weights + intercept
        return predicted

    def shuffled(strata: ndarray) -> Score:
        scores = []
        for _ in range(SHUFFLES):
            signals = rows.signals.copy()
            for stratum in np.unique(strata):
                signals[strata == stratum] = random.permutation(signals[strata == stratum])
            scores.append(msgspec.structs.astuple(score(signals, held_out(signals), threshold)))
        return Score(*(None if None in s else float(np.mean(s)) for s in zip(*scores, strict=True)))

    by_step = np.empty(len(rows.signals))
    for train, test in folds:
        steps = np.unique(rows.steps[train])
        means = [rows.signals[train][rows.steps[train] == step].mean() for step in steps]
        by_step[test] = np.interp(rows.steps[test], steps, means)

    predicted = held_out(rows.signals)
    scores = ProbeScores(
        probe=score(rows.signals, predicted, threshold),
        step_only=score(rows.signals, by_step, threshold),
        shuffled=shuffled(np.zeros(len(predicted))),
        shuffled_within_step=shuffled(rows.steps),
        rows=len(predicted),
        tasks=tasks,
        folds=len(folds),
    )
    return scores, predicted


def transfer(probe: Probe, layer: int, rows: Rows) -> Transfer:
    import numpy as np

    angle = None
    if len(rows.signals) >= MIN_TASKS:
        own, _ = fit(rows.states, rows.signals)
        if lengths := np.linalg.norm(own) * np.linalg.norm(probe.weights):
            angle = float(np.degrees(np.arccos(np.clip(own @ probe.weights / lengths, -1, 1))))
    predicted = probe.predict(rows.states)
    return Transfer(probe.model, layer, score(rows.signals, predicted, rows.threshold), angle)


def score(signals: ndarray, predicted: ndarray, threshold: float) -> Score:
    from sklearn.metrics import r2_score, roc_auc_score

    present = signals >= threshold
    return Score(
        r2=float(r2_score(signals, predicted)) if signals.max() > signals.min() else None,
        auroc=float(roc_auc_score(present, predicted)) if 0 < present.mean() < 1 else None,
    )
