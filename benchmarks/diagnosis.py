"""How often a project's drafts name the pivot of its imported labels, beside the rules.

    cuebook ingest ../shared/corpus/labelled --project labelled
    cuebook judge --project labelled
    python -m benchmarks.diagnosis labelled [--misses]

The rules rank each run by its turns and its grade, with the weights that ship. A run that a model
has not drafted counts against it.
"""

import argparse
import os
from collections import defaultdict
from typing import Any, NamedTuple

import django

from memory.rollouts.statistics import rate
from memory.text.prose import excerpt

RULES = "rules"


class LabelledRun(NamedTuple):
    name: str
    source: str
    label: Any
    turns: dict[str, int | None]
    """The first choice of the rules, and of each model."""
    causes: dict[str, str]


def labelled_runs(project: str) -> list[LabelledRun]:
    from annotation.diagnoses.drafts import drafts_among
    from annotation.models import Label
    from annotation.suggestions.ranking import rank
    from memory.store.grades import reasons_of
    from memory.store.turns import load_turns

    labels = Label.objects.filter(project__slug=project, body__isnull=False)
    found = []
    for label in labels.filter(origin="import", kind="pivot").select_related("run").order_by("pk"):
        run, drafts = label.run, drafts_among(labels).filter(run=label.run)
        ranked = rank(load_turns(run), reasons=reasons_of(run))
        turns = {RULES: ranked[0].turn if ranked else None} | {d.credit: d.turn for d in drafts}
        causes = {draft.credit: (draft.body or {})["note"] for draft in drafts}
        source = "/".join(run.source_name.split("/")[:-1][-2:]) or run.format
        found.append(LabelledRun(f"run {run.pk} ({run})", source, label, turns, causes))
    return found


def top_one(runs: list[LabelledRun], chooser: str) -> str:
    hits = [float(run.turns.get(chooser) == run.label.turn) for run in runs]
    share, missing = rate(hits), sum(chooser not in run.turns for run in runs)
    undrafted = f", {missing} not drafted" if missing else ""
    return f"{sum(hits):.0f} = {share.mean:.0%} ({share.low:.0%} to {share.high:.0%}){undrafted}"


def print_table(runs: list[LabelledRun]) -> None:
    choosers = list(dict.fromkeys(chooser for run in runs for chooser in run.turns))
    by_source = defaultdict(list)
    for run in runs:
        by_source[run.source].append(run)
    print(f"| Top-1 (95% interval) | Runs | {' | '.join(choosers)} |")
    print("|---" * (len(choosers) + 2) + "|")
    for source, own in (*sorted(by_source.items()), ("All", runs)):
        print(f"| {source} | {len(own)} | {' | '.join(top_one(own, c) for c in choosers)} |")


def print_misses(runs: list[LabelledRun]) -> None:
    for run in runs:
        for model, cause in run.causes.items():
            if run.turns[model] != run.label.turn:
                print(f"\n{run.source}, {run.name}")
                print(f"  labelled {run.label.turn}: {excerpt(run.label.body['note'], 300)}")
                print(f"  {model} {run.turns[model]}: {cause}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("project", help="in the data folder that CUEBOOK_HOME names")
    parser.add_argument("--misses", action="store_true", help="print each draft that differs")
    arguments = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "studio.settings")
    django.setup()
    if not (runs := labelled_runs(arguments.project)):
        parser.error(f"The project {arguments.project!r} has no imported pivot.")
    print_table(runs)
    if arguments.misses:
        print_misses(runs)


if __name__ == "__main__":
    main()
