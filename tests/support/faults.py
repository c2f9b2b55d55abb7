"""Working with a running installation, and looking into its database, while things go wrong."""

import itertools
import json
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import httpx
import psutil
import psycopg

from tests.support.installation import wait_for

ACTIVE = ("queued", "running", "waiting")
MAKE_REVIEWERS = """
from memory.store.projects import ensure_project, set_role
from studio.accounts.credentials import ensure_user, issue_token
for number in range({count}):
    user = ensure_user(f"reviewer-{{number}}")
    set_role(ensure_project({project!r})[0], user, "reviewer")
    print(issue_token(user))
"""


class Owner(httpx.Client):
    """The local owner, signed in by the link that `serve` printed."""

    def __init__(self, installation):
        # A connection that outlives its server would fail the first request to the next one.
        limits = httpx.Limits(max_keepalive_connections=0)
        super().__init__(base_url=installation.url, timeout=90, limits=limits)
        self.get(installation.link, follow_redirects=True)
        self.headers["X-CSRFToken"] = self.cookies["cuebook_csrf"]

    def add_project(self, name, records=()):
        """With these runs, not replayed. Returns their ids."""
        assert self.post("/projects/", data={"name": name}).status_code == 302
        return self.upload(name, records).json()["runs"] if records else []

    def upload(self, project, records, replay=False):
        body = "".join(json.dumps(record) + "\n" for record in records)
        route = f"/api/v1/runs/?project={project}&replay={replay}"
        return self.post(route, files={"file": ("runs.jsonl", body)})

    def export(self, project):
        recipe = {"kind": "sft", "format": "trl", "rows": "successful-runs"}
        return self.post(f"/api/v1/projects/{project}/datasets/", json=recipe)

    def listed(self, route, **parameters):
        return self.get(f"/api/v1/{route}", params=parameters | {"limit": 1000}).json()["results"]

    def job(self, job_id):
        return self.get(f"/api/v1/jobs/{job_id}/").json()

    def ended(self, job_id):
        return wait_for(lambda: (job := self.job(job_id))["state"] not in ACTIVE and job, 300)


def sql(installation, statement):
    if url := installation.env["DATABASE_URL"]:
        connection = psycopg.connect(url, autocommit=True)
    else:
        file = installation.home / "cuebook.sqlite3"
        connection = sqlite3.connect(file, timeout=60, isolation_level=None)
    with closing(connection):
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def value(installation, query):
    return sql(installation, query)[0][0]


def newest_job(installation):
    return value(installation, "SELECT max(id) FROM studio_job WHERE parent_id IS NULL")


def pass_time(installation):
    """Spare a test the wait for a lease to lapse, or for a job to be sent again."""
    sql(installation, "UPDATE studio_job SET heard_at = '2000-01-01 00:00:00'")


def half_written_runs(installation):
    turns = "SELECT count(*) FROM store_storedturn WHERE run_id = run.id"
    return sql(installation, f"SELECT id FROM store_run run WHERE turn_count + 1 != ({turns})")


def reviewers_of(installation, project, count):
    """A client of the API for each."""
    script = MAKE_REVIEWERS.format(count=count, project=project)
    tokens = installation.run("shell", "--no-imports", "--command", script).stdout.split()
    assert len(tokens) == count
    return [installation.client(token) for token in tokens]


class Save(NamedTuple):
    note: str
    status: int | None
    """None if no answer came."""
    seconds: float


@contextmanager
def labelling(clients, run_id, pause=0.0):
    """Each client keeps rewording its pivot on the run. Gives the list that their saves go to."""
    saves, stop = [], threading.Event()

    def label(number, client):
        for count in itertools.count():
            if stop.wait(pause * (1 if count else number / len(clients))):
                return
            note, started = f"Reviewer {number}, note {count}", time.monotonic()
            try:
                response = client.post(f"runs/{run_id}/pivots/", json={"turn": 1, "note": note})
            except httpx.TransportError:
                response = None
            saves.append(Save(note, response and response.status_code, time.monotonic() - started))

    threads = [threading.Thread(target=label, args=pair) for pair in enumerate(clients)]
    for thread in threads:
        thread.start()
    try:
        yield saves
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def stored_notes(installation, run_id):
    """The note of every version of the run's labels."""
    labels = f"SELECT id FROM annotation_label WHERE run_id = {run_id}"
    query = f"SELECT CAST(body AS text) FROM annotation_labelversion WHERE label_id IN ({labels})"
    return [json.loads(body)["note"] for (body,) in sql(installation, query)]


def assert_nothing_lost_or_doubled(installation, run_id, saves):
    stored = stored_notes(installation, run_id)
    assert len(stored) == len(set(stored))
    assert {save.note for save in saves if save.status == 201} <= set(stored)


def assert_all_stop(processes):
    def is_over(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_over, processes)))
