"""What each listed run was asked to do, in the words that set its task apart."""

from collections import defaultdict
from collections.abc import Sequence

from memory.store.models import Run, StoredTurn
from memory.text.boilerplate import without_boilerplate

READ = 20_000
SHOWN = 240
ENOUGH_TASKS = 8
"""A list with fewer is compared with other tasks of the project as well."""


def distinct_requests(runs: Sequence[Run]) -> dict[int, str]:
    """By run id. Each agent has boilerplate of its own, so its runs are compared together."""
    by_harness: dict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in runs:
        by_harness[run.format, run.agent, run.benchmark].append(run)
    found = {}
    for alike in by_harness.values():
        asked = _openings([*alike, *_examples(alike)])
        texts = {run.task_key: text for run, text in asked.items()}
        trimmed = dict(zip(texts, without_boilerplate(list(texts.values())), strict=True))
        for run in alike:
            # Attempts at one task can open differently, as when a model plays the user.
            is_example = asked[run] == texts[run.task_key]
            others = (text for key, text in texts.items() if key != run.task_key)
            own = trimmed[run.task_key] if is_example else _among(asked[run], list(others))
            found[run.pk] = own[:SHOWN] or run.request
    return found


def _among(text: str, others: list[str]) -> str:
    return without_boilerplate([text, *others[:ENOUGH_TASKS]])[0]


def _examples(runs: Sequence[Run]) -> list[Run]:
    keys, run = {run.task_key for run in runs}, runs[0]
    if len(keys) >= ENOUGH_TASKS:
        return []
    near = Run.objects.filter(project=run.project_id, pk__range=(run.pk - 200, run.pk + 200))
    alike = near.filter(format=run.format, agent=run.agent, benchmark=run.benchmark)
    ids = dict(alike.exclude(task_key__in=keys).values_list("task_key", "pk"))
    return list(Run.objects.filter(pk__in=list(ids.values())[:ENOUGH_TASKS]))


def _openings(runs: Sequence[Run]) -> dict[Run, str]:
    stored = StoredTurn.objects.filter(pk__in=[run.turn_key(0) for run in runs])
    messages = dict(stored.values_list("run", "messages"))
    asked = {
        run: [
            m.content for m in messages.get(run.pk, ()) if m.role == "user" and not m.from_harness
        ]
        for run in runs
    }
    return {run: "\n".join(text[:READ] for text in texts[-5:]) for run, texts in asked.items()}
