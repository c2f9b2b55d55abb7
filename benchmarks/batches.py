"""Time the task grid, the comparison of batches and the run list, on synthetic rows.

Times are CPU milliseconds of this process, which on SQLite include the database's.
"""

import argparse
import os
import random
import tempfile
import time
from statistics import median
from typing import Any

import django

REPEATS = 3
SHAPES = ((2, 1), (2, 5), (10, 50))
"""Batches, and attempts at each task in each batch."""


def add_runs(project: Any, count: int, batches: int, attempts: int) -> None:
    """Half of them fail, each for one reason. All have an opening, a cost and a metadata value."""
    from django.db import connection

    from memory.grades.grade import Reason
    from memory.store.batches import add_to_batch
    from memory.store.fields import packed
    from memory.store.models import MetadataValue, Run, StoredReason
    from memory.transcript import Message

    chance, per_batch = random.Random(0), count // batches
    for batch in range(batches):
        runs = Run.objects.bulk_create(
            Run(
                project=project,
                task_id=f"task-{number // attempts}",
                task_key=f"{number // attempts:032}",
                request="Move my flights, please. " * 9,
                outcome=chance.choice(("success", "failure")),
                scores={"reward": 0.0},
                cost=chance.random(),
            )
            for number in range(per_batch)
        )
        add_to_batch(project, f"v{batch}", [run.pk for run in runs])
        MetadataValue.objects.bulk_create(
            MetadataValue(run=run, name="seed", value=run.pk % 5) for run in runs
        )
        reasons = [Reason("wrong_call", f"tool_{number}", "A wrong call.") for number in range(20)]
        StoredReason.objects.bulk_create(
            StoredReason(run=run, kind=one.kind, subject=one.subject, group=one.group, reason=one)
            for run, one in ((run, chance.choice(reasons)) for run in runs)
            if run.outcome == "failure"
        )
    opening = packed([Message("user", "Follow the rules.\n" * 200 + "Move my flights, please.")])
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO store_storedturn (id, run_id, number, tokens, has_error, tool, messages) "
            "SELECT id * %s, id, 0, 0, false, '', %s FROM store_run WHERE project_id = %s",
            [Run(pk=1).turn_key(0), opening, project.pk],
        )


def run_benchmark(count: int) -> None:
    from django.db import transaction
    from django.test import Client

    from memory.store.projects import ensure_project
    from studio.accounts.credentials import ensure_user
    from studio.system.database import prepare_database

    prepare_database()
    owner, client = ensure_user("ana"), Client(headers={"Host": "127.0.0.1"})
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")

    def measure(path: str) -> str:
        times = []
        for _ in range(REPEATS):
            started = time.process_time()
            assert client.get(path).status_code == 200
            times.append(1000 * (time.process_time() - started))
        return f"{median(times):,.0f}"

    print("| Tasks | Batches | Attempts | Grid | Comparison | Its API | Run list |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for batches, attempts in SHAPES:
        project, _ = ensure_project(f"{batches}-{attempts}", owner)
        with transaction.atomic():
            add_runs(project, count, batches, attempts)
        at = f"/projects/{project.slug}/"
        paths = (f"{at}tasks/", f"{at}tasks/comparison/", f"/api/v1{at}comparison/?a=v0&b=v1", at)
        cells = (f"{count // batches // attempts:,}", batches, attempts, *map(measure, paths))
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50_000)
    parser.add_argument("--home", help="keep the data in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = arguments.home or scratch
        os.environ |= {"CUEBOOK_HOME": home, "DJANGO_SETTINGS_MODULE": "studio.settings"}
        django.setup()
        run_benchmark(arguments.runs)


if __name__ == "__main__":
    main()
