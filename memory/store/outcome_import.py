"""Setting many runs' outcomes from a CSV file."""

import re
from collections import defaultdict
from typing import Any

from django.contrib.auth.models import User

from memory.grades.outcome_table import BadRow, OutcomeRow, read_outcomes
from memory.store.models import Project, Run
from memory.store.outcomes import set_outcome

NAMING = ("id", "source_id", "task_id")
"""The fields that can pick a run, the most exact first. The others only narrow the choice."""
NARROWING = ("attempt", "benchmark", "model")
LISTED_REJECTIONS = 1000


def set_outcomes(project: Project, user: User, name: str, content: bytes) -> dict[str, Any]:
    """Apply every row that names exactly one run, and report the others by line."""
    rows = list(read_outcomes(content))
    index: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in project.runs.only("outcome", "project", *NAMING, *NARROWING):
        for field in NAMING:
            index[field, str(getattr(run, field))].append(run)

    bad = [row for row in rows if isinstance(row, BadRow)]
    rows_by_run: dict[Run, list[OutcomeRow]] = defaultdict(list)
    for row in (row for row in rows if isinstance(row, OutcomeRow)):
        runs = _matching(row.keys, index) or _matching(_as_whole_numbers(row.keys), index)
        if len(runs) == 1:
            rows_by_run[runs[0]].append(row)
        else:
            bad.append(BadRow(row.line, _why_not(row, runs)))

    changed = unchanged = 0
    for run, its_rows in rows_by_run.items():
        if len({row.outcome for row in its_rows}) > 1:
            bad += (
                BadRow(row.line, f"another row gives {run} a different outcome.")
                for row in its_rows
            )
        elif run.outcome != its_rows[0].outcome and set_outcome(
            run, its_rows[0].outcome, user, name
        ):
            changed += 1
        else:
            unchanged += 1
    rejected = [{"file": name, "line": line, "reason": reason} for line, reason in sorted(bad)]
    return {
        "changed": changed,
        "unchanged": unchanged,
        "rejected_count": len(rejected),
        "rejected": rejected[:LISTED_REJECTIONS],
    }


def _as_whole_numbers(keys: dict[str, str]) -> dict[str, str]:
    """A table that has been through pandas or a spreadsheet may say 12.0 for 12."""
    return {field: re.sub(r"^(\d+)[.,]0+$", r"\1", value) for field, value in keys.items()}


def _matching(keys: dict[str, str], index: dict[tuple[str, str], list[Run]]) -> list[Run]:
    field = next((field for field in NAMING if field in keys), None)
    if field is None:
        return []
    runs = index.get((field, keys[field]), [])
    if field == "id":
        return runs
    given = {name: keys[name] for name in NARROWING if name in keys}
    return [run for run in runs if all(getattr(run, name) == given[name] for name in given)]


def _why_not(row: OutcomeRow, runs: list[Run]) -> str:
    named = ", ".join(
        f"{field.replace('_', ' ')} {value[:80]!r}" for field, value in row.keys.items()
    )
    if runs:
        return f"{len(runs)} runs have {named}. Add a run_id, attempt or model column."
    return f"no run in this project has {named}." if named else "it names no run."
