"""What each listed run was asked to do, in the words that set its task apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import BigIntegerField, Max, QuerySet, Subquery
from django.db.models.functions import Cast

from memory.store.compiled import compiled_once
from memory.store.models import Run, StoredTurn
from memory.store.models.run import TURN_BITS
from memory.text.boilerplate import without_boilerplate
from memory.transcript import Message

READ = 20_000
SHOWN = 240
ENOUGH_TASKS = 8
"""A list with fewer is compared with other tasks of the project as well."""
NEAR = 200
"""How far, in ids, those are looked for."""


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


def distinct_request(run: Run) -> str:
    """The same for one run, in one query, as its page must open quickly."""
    unpack = StoredTurn._meta.get_field("messages").from_db_value
    rows = _openings_near(run.pk, run.project_id, run.pk - NEAR, run.pk + NEAR)
    asked = {run_id: _asked(unpack(messages, None, None)) for run_id, messages in rows}
    return _among(asked.pop(run.pk, ""), list(asked.values()))[:SHOWN] or run.request


@compiled_once
def _openings_near(run: int, project: int, first: int, last: int) -> QuerySet[StoredTurn, Any]:
    """The run's own opening, and that of one attempt at each of a few other tasks."""
    own, run_id = Run.objects.filter(pk=run), Cast("pk", BigIntegerField())
    harness = {name: Subquery(own.values(name)) for name in ("format", "agent", "benchmark")}
    alike = Run.objects.filter(project=project, pk__range=(first, last), **harness)
    tasks = alike.exclude(task_key=Subquery(own.values("task_key"))).values("task_key")
    others = tasks.annotate(key=Max(run_id) * 2**TURN_BITS).values("key").order_by("task_key")
    openings = StoredTurn.objects.values_list("run", "messages")
    return openings.filter(pk__in=others[:ENOUGH_TASKS]).union(
        openings.filter(pk__in=own.values(key=run_id * 2**TURN_BITS)), all=True
    )


def _among(text: str, others: list[str]) -> str:
    return without_boilerplate([text, *others[:ENOUGH_TASKS]])[0]


def _examples(runs: Sequence[Run]) -> list[Run]:
    keys, run = {run.task_key for run in runs}, runs[0]
    if len(keys) >= ENOUGH_TASKS:
        return []
    near = Run.objects.filter(project=run.project_id, pk__range=(run.pk - NEAR, run.pk + NEAR))
    alike = near.filter(format=run.format, agent=run.agent, benchmark=run.benchmark)
    ids = dict(alike.exclude(task_key__in=keys).values_list("task_key", "pk"))
    return list(Run.objects.filter(pk__in=list(ids.values())[:ENOUGH_TASKS]))


def _openings(runs: Sequence[Run]) -> dict[Run, str]:
    stored = StoredTurn.objects.filter(pk__in=[run.turn_key(0) for run in runs])
    messages = dict(stored.values_list("run", "messages"))
    return {run: _asked(messages.get(run.pk, ())) for run in runs}


def _asked(opening: Iterable[Message]) -> str:
    texts = [m.content for m in opening if m.role == "user" and not m.from_harness]
    return "\n".join(text[:READ] for text in texts[-5:])
