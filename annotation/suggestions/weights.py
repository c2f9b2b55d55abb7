"""How much each signal counts, and how labels change that."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from annotation.suggestions.clues import Strengths

Weights = Mapping[str, float]
"""By signal: the log of the factor by which a full-strength clue raises a turn's odds."""

JUDGED: Weights = {
    "forbidden_change": 1.5,
    "own_file": 4.0,
    "needed_again": 0.5,
    "false_success": 3.0,
    "repeated_failure": 2.5,
    "ungrounded": 1.5,
    "open_blocker": 1.5,
    "assumed": 1.0,
    "loop": 1.0,
    "changes": 1.0,
    "different_change": 2.5,
    "missing_change": 1.0,
    "parts_ways": 0.7,
    "graded_call": 4.0,
    "graded_refusal": 2.0,
    "graded_reply": 1.0,
}
"""Set by judgement, as the public labelled sets show these seldom or never. Fitting starts here."""

FITTED: Weights = {
    "assumed": -0.06,
    "assumes": 2.39,
    "changes": 0.61,
    "coordinates": -0.97,
    "explores": -1.15,
    "failed_change": 1.25,
    "follows_output": -0.91,
    "idle": -1.74,
    "late": -0.60,
    "loop": 0.35,
    "new_figures": 0.62,
    "obstacle": 1.04,
    "on_request": 0.79,
    "open_blocker": 0.78,
    "reports": 0.54,
    "starts_conclusion": 1.37,
    "ungrounded": 0.81,
}
"""Fitted to the public labelled sets. `python -m benchmarks.suggestions --fit` prints them."""

DEFAULT: Weights = {**JUDGED, **FITTED}

L2_PENALTY = 1.0
"""How strongly learning holds to the weights that it starts from."""
LEAST_RUNS = 3
"""A `tool:NAME` or a `speaker:NAME` must be in this many labelled runs to be given a weight."""


class RankingExample(NamedTuple):
    turns: Strengths
    pivots: tuple[int, ...]
    """The turns marked in this run, once for each label. Together they count as one example."""


def learn(examples: Sequence[RankingExample], start: Weights = DEFAULT) -> Weights:
    """Conditional logistic regression over each run's turns, held towards `start`."""
    usable = [e for e in examples if e.pivots and all(0 < p <= len(e.turns) for p in e.pivots)]
    seen = Counter(name for example in usable for name in set().union(*example.turns))
    known = {name for name, runs in seen.items() if ":" not in name or runs >= LEAST_RUNS}
    if not known:
        return start

    import numpy as np
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    turns = (turn for example in usable for turn in example.turns)
    rows = [{name: value for name, value in turn.items() if name in known} for turn in turns]
    names = {name: at for at, name in enumerate(sorted(known))}
    values = [value for row in rows for value in row.values()]
    columns = [names[name] for row in rows for name in row]
    features = csr_array(
        (values, columns, np.cumsum([0, *map(len, rows)])), (len(rows), len(names))
    )
    lengths = [len(example.turns) for example in usable]
    firsts = np.cumsum([0, *lengths[:-1]])
    marked = np.zeros(len(rows))
    for first, example in zip(firsts, usable, strict=True):
        np.add.at(marked, first + np.array(example.pivots) - 1, 1 / len(example.pivots))
    origin = np.array([start.get(name, 0.0) for name in names])

    def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        scores = features @ (origin + shift)
        totals = np.repeat(np.logaddexp.reduceat(scores, firsts), lengths)
        gradient = features.T @ (np.exp(scores - totals) - marked) + L2_PENALTY * shift
        return marked @ (totals - scores) + L2_PENALTY * shift @ shift / 2, gradient

    shift = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return {**start, **dict(zip(names, (origin + shift).tolist(), strict=True))}
