"""The policies at equal budgets, by the values kept in view: `python -m benchmarks.retention`."""

import argparse

from memory.replays.retention import TITLES, Comparison, budget_for, page_sizes_for
from memory.transcript import Transcript
from tests.support.corpus import runs_in

CODING = ("atif", "claude-code", "claude-code-stream", "mini-swe-agent", "openhands", "swe-agent")
GROUPS = {"tau-bench": (("tau-bench",), 0), "coding": (CODING, 30)}
"""Each group's folders, and the fewest turns that a run must have."""


def compare(runs: list[Transcript], share: float, sweep: bool) -> Comparison:
    budgets = [budget_for(run.turns, share) for run in runs]
    comparison = Comparison()
    for run, budget in zip(runs, budgets, strict=True):
        comparison.add(run.turns, budget, page_sizes_for(max(budgets)) if sweep else ())
    return comparison


def print_table(name: str, comparison: Comparison) -> None:
    sam = comparison.policies["sam"]
    print(f"\n{name}: {comparison.runs} runs, {sam.values:,} values in {sam.turns:,} turns\n")
    print("| Policy | In view | Missed | With key or line | Missed | Mean tokens |")
    print(f"{'|---' * 6}|")
    rows = {TITLES[name]: tally for name, tally in comparison.policies.items()}
    rows |= {f"SAM, pages of {size:,}": tally for size, tally in comparison.sweep.items()}
    for title, tally in rows.items():
        print(
            f"| {title} | {tally.in_view_percent:.1f}% | {tally.missed:,} "
            f"| {tally.explained_percent:.1f}% | {tally.unexplained:,} | {tally.mean_tokens:,} |"
        )
    print()
    for count in ("missed", "unexplained"):
        best, misses = comparison.best_baseline(count)
        print(f"{count}: SAM has {getattr(sam, count) / max(misses, 1):.2f} of {TITLES[best]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=0.25, help="of each run's size")
    parser.add_argument("--sweep", action="store_true", help="also try SAM at other page sizes")
    parser.add_argument("--only", choices=GROUPS, help="by default, both")
    options = parser.parse_args()
    for name in [options.only] if options.only else GROUPS:
        folders, least_turns = GROUPS[name]
        runs = [run for run in runs_in(*folders) if len(run.turns) > least_turns]
        print_table(name, compare(runs, options.share, options.sweep))


if __name__ == "__main__":
    main()
