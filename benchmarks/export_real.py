"""Every kind of export from real runs, by the command and by the page, with the default recipe.

    python -m benchmarks.export_real FOLDER...

A script gives every run a pivot and a corrected action in its second half. The pivot's evidence
is a quarter of the way in, and its reminder quotes that turn. The page's exports go through a real
server and worker, while a client keeps opening a run.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl

import httpx

CUEBOOK = (sys.executable, "manage.py")
PROJECT = "real"
RECIPES = (
    *(f"kind={kind}" for kind in ("sft", "dpo", "kto", "rl", "labels")),
    "kind=sft&rows=successful-runs",
    "kind=dpo&rows=corrected-actions",
)


@contextmanager
def real_project(folders: list[Path]) -> Iterator[Path]:
    """A scratch home that holds these folders' runs, with Django set up for it."""
    import django

    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"CUEBOOK_HOME": f"{scratch}/home", "DATABASE_URL": ""}
        os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
        subprocess.run([*CUEBOOK, "ingest", *folders, f"--project={PROJECT}"], check=True)
        django.setup()
        yield Path(scratch)


def label_every_run() -> None:
    from annotation.kinds import Action, Pivot
    from annotation.labels.checks import Place
    from annotation.labels.saving import save_credited_label
    from memory.store.models import Run
    from memory.store.turns import load_turn

    for run in Run.objects.filter(turn_count__gt=0):
        place = Place(run, max(1, run.turn_count * 3 // 4))
        evidence = load_turn(run, run.turn_count // 4).seen
        said = " ".join(evidence.text[-2_000:].split()[-20:])
        pivot = Pivot(evidence_turn=evidence.number, reminder=said)
        for body in (pivot, Action(content="Let me check.")):
            save_credited_label(body, place, "import", "benchmark")


def by_command(recipe: str, out: Path) -> str:
    flags = [f"--{name}={value}" for name, value in parse_qsl(recipe)]
    command = [*CUEBOOK, "export", f"--project={PROJECT}", "--json", f"--out={out}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    assert report["rows"], report
    return f"{report['rows']:,} | {usage.ru_utime + usage.ru_stime:.0f} s"


def by_page(recipe: str, client: httpx.Client) -> str:
    from studio.jobs.models import Job

    page = f"/projects/{PROJECT}/datasets/"
    preview = client.get(f"{page}?{recipe}").raise_for_status().elapsed.total_seconds()
    started, waits = time.monotonic(), []
    client.post(page, data=dict(parse_qsl(recipe)))
    job = Job.objects.filter(kind="datasets.build").latest("pk")
    while job.state in Job.ACTIVE:
        waits.append(client.get("/runs/1/").raise_for_status().elapsed.total_seconds())
        time.sleep(0.25)
        job.refresh_from_db()
    assert waits
    assert job.state == Job.State.DONE, job.error
    return f"{preview:.1f} s | {time.monotonic() - started:.0f} s | {max(waits):.2f} s"


@contextmanager
def serving() -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*CUEBOOK, "serve", f"--port={port}", "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
                client.get(json.loads(server.stdout.readline())["url"], follow_redirects=True)
                client.headers["X-CSRFToken"] = client.cookies["cuebook_csrf"]
                yield client
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    with real_project(parser.parse_args().folders) as scratch:
        label_every_run()
        print("| recipe | rows | command, CPU | preview | page, wall | slowest run page |")
        print("|---|---:|---:|---:|---:|---:|")
        with serving() as client:
            for recipe in RECIPES:
                figures = by_command(recipe, scratch / "out"), by_page(recipe, client)
                print(f"| `{recipe}` | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
