"""How often the suggested pivots match published labels: `python -m benchmarks.suggestions`."""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import mean
from typing import NamedTuple

from annotation.suggestions.clues import Clues, gather, strengths
from annotation.suggestions.ranking import rank, weigh
from annotation.suggestions.weights import JUDGED, Example, Weights, learn
from memory.findings.run import Run
from memory.formats import Found, read_path
from memory.transcript import Transcript
from tests.support.corpus import CORPUS

SETS = {
    "Who&When, generated": "who-and-when/Algorithm-Generated",
    "Who&When, hand-crafted": "who-and-when/Hand-Crafted",
    "AgentRx, Magentic": "agentrx-magentic",
    "AgentRx, tau": "agentrx-tau",
}
FOLDS = 10
SHUFFLES = 5


class Case(NamedTuple):
    source: str
    request: str
    """Twin logs, and different logs of one question, share this, and so share a fold."""
    clues: Clues
    pivot: int
    step: int | None


Hits = dict[str, list[tuple[float, float]]]


def read(folder: str) -> list[Transcript]:
    return [item.transcript for item in read_path(CORPUS / folder) if isinstance(item, Found)]


def labelled_cases() -> list[Case]:
    """The ranker is given the turns, and nothing else of a run."""
    return [
        Case(source, Run(run.turns).heard[0].strip(), gather(run.turns), turn, step)
        for source, folder in SETS.items()
        for run in read(f"labelled/{folder}")
        for turn in [label.turn for label in run.labels if label.turn is not None]
        for step in [run.turns[turn].source_step]
    ]


def examples(cases: Sequence[Case]) -> list[Example]:
    return [Example(strengths(case.clues), (case.pivot,)) for case in cases]


def fit(cases: Sequence[Case]) -> Weights:
    """What ships: the names of tools and speakers are left for each project to learn."""
    general = [
        Example([{n: value for n, value in turn.items() if ":" not in n} for turn in turns], pivots)
        for turns, pivots in examples(cases)
    ]
    return learn(general, JUDGED)


def hit(turns: list[int], pivot: int) -> tuple[float, float]:
    return pivot in turns[:1], pivot in turns[:3]


def score(case: Case, weights: Weights) -> tuple[float, float]:
    return hit([suggestion.turn for suggestion in weigh(case.clues, weights)], case.pivot)


def folds(cases: list[Case]) -> Iterator[tuple[list[Case], list[Case]]]:
    requests = sorted({case.request for case in cases})
    for seed in range(SHUFFLES):
        random.Random(seed).shuffle(requests)
        for fold in range(FOLDS):
            held = set(requests[fold::FOLDS])
            yield (
                [c for c in cases if c.request not in held],
                [c for c in cases if c.request in held],
            )


def cross_validated(cases: list[Case]) -> tuple[Hits, Hits]:
    """Out of the box, and then after learning from the other folds of the same set."""
    plain: Hits = defaultdict(list)
    taught: Hits = defaultdict(list)
    for training, held in folds(cases):
        weights = fit(training)
        for source in {case.source for case in held}:
            own = learn(examples([case for case in training if case.source == source]), weights)
            for case in (case for case in held if case.source == source):
                plain[source].append(score(case, weights))
                taught[source].append(score(case, own))
    return plain, taught


def by_set(cases: list[Case], guess: Callable[[list[Case]], list[tuple[float, float]]]) -> Hits:
    return {source: guess([case for case in cases if case.source == source]) for source in SETS}


def at_random(own: list[Case]) -> list[tuple[float, float]]:
    return [(1 / len(case.clues), min(3 / len(case.clues), 1)) for case in own]


def best_constant(own: list[Case]) -> list[tuple[float, float]]:
    """Chosen with the set's labels in view, which flatters it."""
    commonest = [step for step, _ in Counter(case.step for case in own).most_common(3)]
    return [(case.step in commonest[:1], case.step in commonest) for case in own]


def from_other_systems(cases: list[Case]) -> Hits:
    """Fitted with no log of the same agent system. The two Magentic sets are one system."""
    systems = dict(zip(SETS, ("autogen", "magentic", "magentic", "tau"), strict=True))

    def guess(own: list[Case]) -> list[tuple[float, float]]:
        weights = fit([case for case in cases if systems[case.source] != systems[own[0].source]])
        return [score(case, weights) for case in own]

    return by_set(cases, guess)


def first_wrong_change(run: Transcript) -> int | None:
    """A proxy for the pivot in tau-bench: the first change that is not among the reference's."""
    wanted = [(a["name"], a["kwargs"]) for a in run.answer_key["task"]["actions"]]
    wrong = (
        step.turn
        for step in Run(run.turns).steps
        if step.changes
        and not step.failed
        and step.call.name != "transfer_to_human_agents"
        and (step.call.name, step.call.arguments) not in wanted
    )
    return next(wrong, None)


def divergence() -> None:
    runs = read("tau-bench")
    alone, compared = [], []
    for run in (run for run in runs if run.outcome == "failure"):
        successes = [r.turns for r in runs if r.task_id == run.task_id and r.outcome == "success"]
        if successes and (pivot := first_wrong_change(run)):
            alone.append(hit([s.turn for s in rank(run.turns)], pivot))
            compared.append(hit([s.turn for s in rank(run.turns, successes=successes)], pivot))
    print(f"\ntau-bench, first wrong change as a proxy, {len(alone)} failures with a success:")
    print(f"alone {cell(alone)}; compared with the successes {cell(compared)}")


def cell(hits: list[tuple[float, float]]) -> str:
    return " / ".join(f"{mean(column):.0%}" for column in zip(*hits, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true", help="print the weights to ship instead")
    cases = labelled_cases()
    if parser.parse_args().fit:
        for name, weight in sorted(fit(cases).items()):
            if abs(weight - JUDGED.get(name, 0)) >= 0.01:
                print(f'    "{name}": {weight:.2f},')
        return

    plain, taught = cross_validated(cases)
    rows = {
        "Random": by_set(cases, at_random),
        "Best constant": by_set(cases, best_constant),
        "Out of the box": plain,
        "After learning from the set": taught,
        "Fitted on other systems only": from_other_systems(cases),
    }
    sizes = Counter(case.source for case in cases)
    heads = [f"{source} ({sizes[source]})" for source in SETS]
    print(f"| Top-1 / top-3 | {' | '.join(heads)} | All ({len(cases)}) |\n{'|---' * 6}|")
    for name, hits in rows.items():
        cells = [*(hits[source] for source in SETS), [h for own in hits.values() for h in own]]
        print(f"| {name} | {' | '.join(map(cell, cells))} |")
    divergence()


if __name__ == "__main__":
    main()
