"""Time causes on synthetic failures that each have a draft, with a scripted model by request files.

Times are CPU seconds of this process, which on SQLite include the database's.
"""

import argparse
import io
import os
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import django

from benchmarks.batches import add_runs

TOPICS = (
    "cancel_booking basic economy insurance window policy",
    "send_refund certificate delay compensation membership",
    "bags allowance gold member free charged",
    "payment gift card balance total sum",
)


def add_drafts(project: Any) -> None:
    from annotation.models import Label, LabelVersion

    chance = random.Random(0)
    rare = ["".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(500)]
    labels = Label.objects.bulk_create(
        Label(
            project=project,
            run=run,
            kind="pivot",
            turn=0,
            origin="model",
            credit="scripted",
            body={"note": " ".join([chance.choice(TOPICS), *chance.sample(rare, 2)])},
        )
        for run in project.runs.filter(outcome="failure")
    )
    LabelVersion.objects.bulk_create(LabelVersion(label=x, number=0, body=x.body) for x in labels)


def run_benchmark(count: int, folder: Path) -> None:
    from django.core.management import call_command
    from django.db import transaction
    from django.test import Client

    from memory.store.findings import findings_version
    from memory.store.grades import reasons_version
    from memory.store.projects import ensure_project
    from studio.accounts.credentials import local_owner
    from studio.system.database import prepare_database
    from tests.support.causes import grouping
    from tests.support.request_files import read_lines, reply_line, write_lines

    prepare_database()
    owner, client = local_owner(), Client(headers={"Host": "127.0.0.1"})
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    project, _ = ensure_project("p", owner)
    with transaction.atomic():
        add_runs(project, count, 2, 5)
        add_drafts(project)
        project.runs.update(reasons_version=reasons_version(), findings_version=findings_version())

    def measure(title: str, work: Callable[[], object]) -> None:
        started = time.process_time()
        work()
        print(f"| {title} | {time.process_time() - started:.2f} |", flush=True)

    def visit(path: str = "causes/") -> None:
        assert client.get(f"/projects/p/{path}").status_code == 200

    def group() -> None:
        requests, replies = folder / "requests.jsonl", folder / "replies.jsonl"
        command = ("causes", "--project=p", f"--requests={requests}")
        call_command(*command, stdout=io.StringIO())
        while asked := read_lines(requests):
            write_lines(replies, [reply_line(request, grouping) for request in asked])
            call_command(*command, f"--replies={replies}", stdout=io.StringIO())

    visit()
    print(f"| {project.runs.filter(outcome='failure').count():,} failures | CPU s |\n|---|--:|")
    measure("The causes, by likeness", visit)
    measure("The list of failures", lambda: visit("?outcome=failure"))
    measure("A search", lambda: visit("?q=allowance"))
    measure("Grouping by request files, all rounds", group)
    measure("The causes, once kept", visit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4_000, help="half of them fail")
    count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"CUEBOOK_HOME": home, "DJANGO_SETTINGS_MODULE": "studio.settings"}
        django.setup()
        run_benchmark(count, Path(home))


if __name__ == "__main__":
    main()
