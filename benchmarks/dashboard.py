"""Pages of a project of 1,000,000 turns: `python -m benchmarks.dashboard`.

The project is synthetic: short runs, which are the costly case, with rows written directly.
It goes in a scratch folder, or with --database in a PostgreSQL database that you made for it.
"""

import argparse
import os
import random
import tempfile
import time
from functools import partial
from statistics import median
from typing import Any

import django

TURNS_PER_RUN = 20
LONG_RUN_TURNS = 2_000
ATTEMPTS = 4
FILTERS = (
    *("", "outcome=failure", "model=model+1", "batch=batch-1", "reason=wrong_call", "finding=loop"),
    *("category=fact", "review=todo", "tool=never_called", "tool=update_flights", "min_attempts=4"),
)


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

    from memory.store.findings import findings_version
    from memory.store.models import Run, RunDetails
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
            findings_version=findings_version(),
            reasons_version=first.reasons_version,
        )
        for number in range(count)
    )
    RunDetails.objects.bulk_create(RunDetails(run=run, values=RunDetails.Values()) for run in runs)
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


def add_grades(project: Any, runs: list[Any]) -> None:
    """Five batches, two reasons for each failure, and a model's draft on a tenth of them."""
    from annotation.models import Label
    from memory.grades.grade import Reason
    from memory.store.batches import add_to_batch
    from memory.store.models import StoredReason

    chance = random.Random(0)
    for number in range(5):
        add_to_batch(project, f"batch-{number}", [run.pk for run in runs[number::5]])
    failures = [run for run in runs if run.outcome == "failure"]
    StoredReason.objects.bulk_create(
        StoredReason(run=run, kind=one.kind, subject=one.subject, group=one.group, reason=one)
        for run in failures
        for kind in ("wrong_call", "missing_call")
        for one in [Reason(kind, f"tool_{chance.randrange(12)}", "The call differs.", turn=4)]
    )
    draft = partial(Label, project=project, origin="model", credit="judge", kind="pivot", slot="d")
    Label.objects.bulk_create(
        draft(run=run, turn=4, body={"category": "fact", "note": "It forgot the cabin."})
        for run in chance.sample(failures, len(failures) // 10)
    )


def refresh_versions() -> None:
    """What a worker would store after an upgrade, so that a kept project can be measured again."""
    from django.db import connection

    from annotation.models import Label
    from annotation.suggestions.stored import ClueStore
    from memory.store.findings import findings_version
    from memory.store.grades import reasons_version
    from memory.store.models import Run

    versions = {"findings_version": findings_version(), "reasons_version": reasons_version()}
    Run.objects.exclude(**versions).update(**versions)
    # The ranker learns from the newest pivots' runs.
    marked = Label.objects.filter(kind="pivot", origin="person").select_related("run")
    opened = (Run.objects.order_by("pk")[1], Run.objects.latest("pk"))
    ClueStore(list({*opened, *(label.run for label in marked.order_by("-pk")[:500])})).store()
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # As autovacuum would, within a minute.


def build(turns: int) -> None:
    from django.db import transaction

    from annotation.suggestions.refresh import refresh
    from memory.settings import for_trigger
    from memory.store.projects import ensure_project, set_role
    from memory.store.replaying import replay_together
    from memory.store.saving import save_run
    from studio.accounts.credentials import ensure_user

    project, _ = ensure_project("large")
    set_role(project, ensure_user("ana"), "reviewer")
    with transaction.atomic():
        runs = add_runs(project, turns // TURNS_PER_RUN)
        add_review(project, runs, ensure_user("bo"))
        add_grades(project, runs)
    long_run = save_run(project, booking("long", LONG_RUN_TURNS)).run
    replay_together({long_run: for_trigger(16_000)}, "benchmark")
    refresh([long_run.pk, runs[0].pk])


def pages() -> list[str]:
    from memory.store.models import Run

    short, long = (Run.objects.order_by("pk")[1].pk, Run.objects.latest("pk").pk)
    project = "/projects/large/"
    return [
        *(f"{project}{page}?{query}" for page in ("", "dashboard/") for query in FILTERS),
        *(project + page for page in ("memory/", "suggestions/", "causes/", "dashboard/matches/")),
        *(f"/runs/{run}/" for run in (short, long)),
    ]


def reader() -> Any:
    from django.test import Client

    from studio.accounts.credentials import ensure_user

    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(ensure_user("ana"), "django.contrib.auth.backends.ModelBackend")
    return client


def measure(client: Any, path: str, repeats: int) -> str:
    times, cpu = [], []
    for _ in range(repeats + 1):
        started, cpu_started = time.perf_counter(), time.process_time()
        assert client.get(path).status_code == 200
        times.append(1000 * (time.perf_counter() - started))
        cpu.append(1000 * (time.process_time() - cpu_started))
    return f"| `{path}` | {times[0]:,.0f} | {median(times[1:]):,.0f} | {median(cpu[1:]):,.0f} |"


def run_benchmark(turns: int, repeats: int) -> None:
    from django.db import connection

    from memory.store.models import Run
    from studio.system.database import prepare_database
    from studio.system.startup import import_application

    prepare_database()
    import_application()
    if not Run.objects.exists():
        build(turns)
    refresh_versions()
    print(f"| {connection.vendor} | First, ms | Then, ms | CPU here, ms |\n|---|--:|--:|--:|")
    client = reader()
    for path in pages():
        print(measure(client, path, repeats), flush=True)
    print(f"Load average: {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--database", default="", metavar="URL", help="an empty database")
    parser.add_argument("--home", help="keep the project here, to measure it again")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {
            "CUEBOOK_HOME": arguments.home or scratch,
            "DATABASE_URL": arguments.database,
            "DJANGO_SETTINGS_MODULE": "studio.settings",
        }
        django.setup()
        run_benchmark(arguments.turns, arguments.repeats)


if __name__ == "__main__":
    main()
