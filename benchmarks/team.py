"""Queues, agreement and comparing at scale, and how often the interval of alpha holds the truth:
`python -m benchmarks.team`.

All data are synthetic. Times are this process's CPU time for one request, SQLite's included.
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable
from statistics import fmean, median
from typing import Any

import django

from benchmarks.dashboard import LONG_RUN_TURNS, TURNS_PER_RUN, add_runs, booking

REPEATS = 9
STUDIES = 1_000


def measure(title: str, work: Callable[[], Any], repeats: int = REPEATS) -> None:
    times = []
    for _ in range(repeats + 1):
        started = time.process_time()
        assert work().status_code < 400
        times.append(1000 * (time.process_time() - started))
    print(f"| {title} | {median(times[1:]):,.0f} |", flush=True)


def reviewed_queue(runs: list[Any], people: list[Any], done: int) -> Any:
    """Everybody has a verdict on every run, and has submitted the first `done`."""
    from django.utils import timezone

    from annotation.models import Claim, Item, Label, Queue

    project, chance = runs[0].project, random.Random(0)
    queue = Queue.objects.create(project=project, name="Runs", reviews_per_item=len(people))
    items = Item.objects.bulk_create(
        Item(queue=queue, run=run, reviews=len(people) * (position < done))
        for position, run in enumerate(runs)
    )
    for person in people:
        said = {"origin": "person", "author": person, "credit": person.username, "kind": "pivot"}
        Label.objects.bulk_create(
            Label(project=project, run=run, slot=person.pk, turn=turn, body={}, **said)
            for run, turn in zip(runs, chance.choices((4, 4, 4, 8), k=len(runs)), strict=True)
        )
        Claim.objects.bulk_create(
            Claim(item=item, user=person, state="submitted", until=timezone.now())
            for item in items[:done]
        )
    return queue


def measure_queue(client: Any, queue: Any, title: str) -> None:
    def submit_and_next() -> Any:
        address = client.post(f"/items/{opened[-1].partition('item=')[2]}/submit/")
        opened.append(address.url)
        return address

    opened = [client.post(f"/queues/{queue.pk}/next/").url]
    measure(f"Submit and get the next item: {title}", submit_and_next)
    measure(f"Open that item: {title}", lambda: client.get(opened[-1]))


def time_requests(most_turns: int) -> None:
    from django.db import transaction
    from django.test import Client

    from annotation.queues.making import MAX_ITEMS
    from memory.store.projects import ensure_project, set_role
    from memory.store.saving import save_run
    from studio.accounts.credentials import ensure_user
    from studio.system.database import prepare_database

    prepare_database()
    people, client = [ensure_user("ana"), ensure_user("bo")], Client(headers={"Host": "127.0.0.1"})
    client.force_login(people[0], "django.contrib.auth.backends.ModelBackend")
    print("| Request | CPU ms |\n|---|--:|")
    for turns in (2_000, most_turns):
        project, _ = ensure_project(f"turns-{turns}")
        with transaction.atomic():
            for person in people:
                set_role(project, person, "reviewer")
            runs = add_runs(project, turns // TURNS_PER_RUN)
            queue = reviewed_queue(runs[:100], people, 50)
        measure_queue(client, queue, f"100 items, in a project of {turns:,} turns")
    size = min(MAX_ITEMS, len(runs) * 2 // 5)
    for percent, part in ((1, runs[-size:]), (99, runs[-2 * size : -size])):
        queue.delete()
        with transaction.atomic():
            queue = reviewed_queue(part, people, size * percent // 100)
        measure_queue(client, queue, f"{size:,} items, {percent}% done")
    agreement = f"/projects/{project.slug}/agreement/?queue={queue.pk}"
    measure(f"Agreement on {size:,} runs, with two verdicts each", lambda: client.get(agreement), 1)
    run, other = (save_run(project, booking(task, LONG_RUN_TURNS)).run for task in "ab")
    compare = f"/runs/{run.pk}/compare/?with={other.pk}"
    measure(f"Compare two runs of {LONG_RUN_TURNS:,} turns", lambda: client.get(compare), 3)


def count_coverage() -> None:
    """Two reviewers rate items from 0 to 10, each with noise around the item's own value."""
    from annotation.agreement.alpha import alpha_of

    chance = random.Random(0)

    def study(items: int, noise: float) -> Any:
        values = chance.choices(range(11), k=items)
        rated = [[min(10, max(0, round(chance.gauss(v, noise)))) for _ in "ab"] for v in values]
        return alpha_of(rated, "interval")

    print("\n| True alpha | 10 items | 30 | 100 |\n|---|--:|--:|--:|")
    for noise in (1, 2, 4):
        truth, shares = study(100_000, noise).alpha, []
        for items in (10, 30, 100):
            intervals = filter(None, (study(items, noise).interval for _ in range(STUDIES)))
            shares.append(f"{fmean(low <= truth <= high for low, high in intervals):.1%}")
        print(f"| {truth:.2f} | {' | '.join(shares)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000, help="100,000 or more")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {
            "CUEBOOK_HOME": scratch,
            "DATABASE_URL": "",
            "DJANGO_SETTINGS_MODULE": "studio.settings",
        }
        django.setup()
        time_requests(arguments.turns)
    count_coverage()


if __name__ == "__main__":
    main()
