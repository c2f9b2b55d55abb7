"""Setting many runs' outcomes from a CSV file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from django.contrib.auth.models import User

from memory.grades.outcome_table import BadRow, OutcomeRow, read_outcomes
from memory.store.models import Project, Run
from memory.store.outcomes import set_outcome
from memory.store.rewriting import without_earlier_readings

FIELDS = ("id", "source_id", "task_id", "attempt", "benchmark", "model")
NAMING = ("id", "source_id", "task_id")
"""The fields that can pick a run. The others only narrow the choice."""
LISTED_REJECTIONS = 1000

Index = dict[tuple[str, str], list[Run]]


def set_outcomes(project: Project, user: User, name: str, content: bytes) -> dict[str, Any]:
    """Apply every row that names exactly one run, and report the others by line."""
    rows = list(read_outcomes(content))
    index: Index = defaultdict(list)
    for run in without_earlier_readings(project.runs.only("outcome", "project", *FIELDS)):
        for field in NAMING:
            index[field, _plain(str(getattr(run, field)))].append(run)

    bad = [row for row in rows if isinstance(row, BadRow)]
    rows_by_run: dict[Run, list[OutcomeRow]] = defaultdict(list)
    for row in (row for row in rows if isinstance(row, OutcomeRow)):
        runs = _matching(row.keys, index)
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


def _plain(value: str) -> str:
    """A spreadsheet may say 12.0 for 12 or 7 for 007, and keep the quote before a formula."""
    value = value.strip().removeprefix("'")
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", value)
    return number[1].lstrip("0") or "0" if number else value


def _matching(keys: dict[str, str], index: Index) -> list[Run]:
    """The runs that agree with every cell of the row, in any reading of its columns."""
    found: dict[Run, bool] = {}
    for wanted in _readings(keys):
        field = next((field for field in NAMING if field in wanted), "")
        for run in index.get((field, _plain(wanted.get(field, ""))), []):
            pairs = [(str(getattr(run, name)), value) for name, value in wanted.items()]
            if all(_plain(own) == _plain(value) for own, value in pairs):
                found[run] = found.get(run) or all(own == value for own, value in pairs)
    return [run for run, is_exact in found.items() if is_exact] or list(found)


def _readings(keys: dict[str, str]) -> Iterator[dict[str, str]]:
    """Logs have their own `run_id`, `run` and `id`, which may well equal one of Cuebook's ids."""
    meanings = {"run_id": ["id", "source_id"], "id": ["source_id"], "run": ["source_id"]}
    if "task_id" in keys:
        meanings["id"].append("id")
        meanings["run"] = ["source_id", "id"] if "attempt" in keys else ["source_id", "attempt"]
    else:
        meanings["id"].append("task_id")
    for fields in product(*(meanings.get(column, [column]) for column in keys)):
        if len(set(fields)) == len(fields):
            yield dict(zip(fields, keys.values(), strict=True))


def _why_not(row: OutcomeRow, runs: list[Run]) -> str:
    named = ", ".join(
        f"{field.replace('_', ' ')} {value[:80]!r}" for field, value in row.keys.items()
    )
    if runs:
        return f"{len(runs)} runs have {named}. Add a column, such as attempt, to tell which."
    return f"no run in this project has {named}." if named else "it names no run."
