"""The dashboard and suggestions in a project of 1,000,000 turns: `python -m benchmarks.dashboard`.

The project is synthetic: short runs, which are the costly case, with rows written directly.
It goes in a scratch folder, or with --database in a PostgreSQL database that you made for it.
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import django

TURNS_PER_RUN = 20
LONG_RUN_TURNS = 5_000
ATTEMPTS = 4
REPEATS = 5
FILTERS = ("", "outcome=failure", "model=model+1", "category=fact", "review=todo")


def booking(task: str, turns: int) -> Any:
    from tests.support.turns import calls, says, transcript_of, user

    steps = [user(f"Move my flights, please. I am customer {task}.")]
    for number in range(turns // 4):
        code = f"ZF{number:04}"
        steps += [
            calls("get_reservation", f'{{"id": "{code}", "cabin": "economy"}}', id=code),
            calls("search_flights", f'[{{"flight": "HA{number}", "price": 120}}]', day=number),
            says(f"Reservation {code} can move to flight HA{number} for $120. Shall I go ahead?")
            + user("Yes, please."),
            calls("update_flights", id=code, flight=f"HA{number}"),
        ]
    return transcript_of(*steps, task_id=task, outcome="failure")


def add_runs(project: Any, count: int) -> list[Any]:
    """Copies of one stored run, with other tasks, models, outcomes and sizes."""
    from django.db import connection

    from memory.store.models import Run
    from memory.store.saving import save_run

    first, chance = save_run(project, booking("first", TURNS_PER_RUN)).run, random.Random(0)
    runs = Run.objects.bulk_create(
        Run(
            project=project,
            task_key=f"{number // ATTEMPTS}",
            request="Move my flights, please. " * 8,
            agent=f"agent {number // ATTEMPTS % 3}",
            model=f"model {number // ATTEMPTS % 5}",
            outcome=chance.choice(("success", "failure")),
            tokens=chance.randrange(100_000),
            turn_count=first.turn_count,
            message_count=first.message_count,
            findings_cover=first.message_count,
        )
        for number in range(count)
    )
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO store_storedturn (id, run_id, number, tokens, has_error, tool, messages) "
            "SELECT run.id * %s + number, run.id, number, turn.tokens, has_error, tool, messages "
            "FROM store_run AS run CROSS JOIN store_storedturn AS turn "
            "WHERE turn.run_id = %s AND run.id > %s",
            [Run(pk=1).turn_key(0), first.pk, first.pk],
        )
    return runs


def add_review(project: Any, runs: list[Any], user: Any) -> None:
    """A replay of every run, and on a fifth each a finding, a pivot, a rating and a queue item."""
    from annotation.models import Item, Label, Queue
    from memory.events import Recall
    from memory.findings import Finding
    from memory.settings import PAPER
    from memory.store.models import Replay, StoredEvent, StoredFinding

    chance, fifth = random.Random(0), len(runs) // 5
    made = {"origin": "replayed", "engine": "extractive"}
    replays = Replay.objects.bulk_create(
        Replay(run=run, policy="sam", settings=PAPER, intervention_count=20, **made) for run in runs
    )
    StoredFinding.objects.bulk_create(
        StoredFinding(run=run, kind="loop", finding=Finding("loop", 2, "Goes in circles."))
        for run in chance.sample(runs, fifth)
    )
    recall = Recall(turn=5, intent="The cabin", pages=(1,), text="Economy.")
    recalls = StoredEvent.objects.bulk_create(
        StoredEvent(replay=replay, turn=5, kind="recall", event=recall, **made)
        for replay in chance.sample(replays, fifth)
    )
    label = partial(Label, project=project, origin="person", author=user)
    Label.objects.bulk_create(
        label(run=run, kind="pivot", slot="p", turn=chance.randint(1, 20), body={"category": key})
        for run in chance.sample(runs, fifth)
        for key in chance.choices(("fact", "entity", "plan"))
    )
    scores = {"relevance": 8, "coverage": 6, "consistency": 9}
    Label.objects.bulk_create(
        label(run=event.replay.run, event=event, kind="rating", slot="r", body=scores)
        for event in recalls
    )
    queue = Queue.objects.create(project=project, name="Failures", reviews_per_item=2)
    items = (Item(queue=queue, run=run, reviews=1) for run in chance.sample(runs, fifth))
    Item.objects.bulk_create(items)


def measure(title: str, work: Callable[[], object]) -> None:
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times = []
    for _ in range(REPEATS + 1):
        with CaptureQueriesContext(connection) as queries:
            started = time.perf_counter()
            work()
            times.append(1000 * (time.perf_counter() - started))
    print(f"| {title} | {times[0]:,.0f} | {median(times[1:]):,.0f} | {len(queries)} |", flush=True)


def run_benchmark(turns: int) -> None:
    from django.db import connection, transaction
    from django.test import Client

    from annotation.suggestions.project import suggestions_for
    from memory.store.projects import ensure_project, set_role
    from memory.store.saving import save_run
    from studio.accounts.credentials import ensure_user
    from studio.system.database import prepare_database

    prepare_database()
    (project, _), reader, other = ensure_project("large"), ensure_user("ana"), ensure_user("bo")
    set_role(project, reader, "reviewer")
    with transaction.atomic():
        runs = add_runs(project, turns // TURNS_PER_RUN)
        add_review(project, runs, other)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # As autovacuum would, within a minute.
    long_run = save_run(project, booking("long", LONG_RUN_TURNS)).run
    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(reader, "django.contrib.auth.backends.ModelBackend")

    def get(path: str) -> None:
        assert client.get(f"/projects/large/dashboard/{path}").status_code == 200

    print(f"| {connection.vendor} | First, ms | Then, ms | Queries |\n|---|--:|--:|--:|")
    for query in FILTERS:
        measure(f"Dashboard, `{query or 'no filter'}`", partial(get, f"?{query}"))
    for title, run in (("20", runs[0]), ("5,000", long_run)):
        measure(f"Suggestions, {title} turns", partial(suggestions_for, reader, run))
    measure("Matches with reviewers", partial(get, "matches/"))
    print(f"Load average: {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--database", default="", metavar="URL", help="an empty database")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {
            "CUEBOOK_HOME": scratch,
            "DATABASE_URL": arguments.database,
            "DJANGO_SETTINGS_MODULE": "studio.settings",
        }
        django.setup()
        run_benchmark(arguments.turns)


if __name__ == "__main__":
    main()
