"""How often the suggested pivots match published labels: `python -m benchmarks.suggestions`."""

import argparse
import os
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from statistics import mean

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "studio.settings")
django.setup()  # A clue's type stands beside its table.

from annotation.suggestions.ranking import rank, weigh  # noqa: E402
from annotation.suggestions.weights import JUDGED, Weights, learn  # noqa: E402
from memory.findings.parsed_run import ParsedRun  # noqa: E402
from memory.transcript import Transcript  # noqa: E402
from tests.support.labelled import SETS, Case, examples, fit, labelled_cases, read  # noqa: E402

FOLDS = 10
SHUFFLES = 5


Hits = dict[str, list[tuple[float, float]]]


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
        for step in ParsedRun(run.turns).steps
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
