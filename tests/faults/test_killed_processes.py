"""One installation, in which the worker or the whole server is killed at the worst moment."""

import io
import json
import os
import signal
import zipfile

import psutil
import pytest

from tests.support import faults
from tests.support.bookings import booking_steps, chat_record
from tests.support.faults import Owner, assert_all_stop, newest_job, sql, value
from tests.support.installation import installed, wait_for
from tests.support.synthetic import RARE_PHRASE, synthetic_run

pytestmark = pytest.mark.database

LEDGERS = 100


@pytest.fixture(scope="module")
def site(tmp_path_factory, model):
    with installed(tmp_path_factory.mktemp("killed")) as installation:
        installation.env |= model.env
        installation.serve()
        installation.owner = Owner(installation)
        yield installation


def kill_the_worker(site):
    [(name,)] = sql(site, "SELECT DISTINCT worker FROM studio_job WHERE state = 'running'")
    os.kill(int(name.rpartition(":")[2]), signal.SIGKILL)


def interruptions(site, job):
    family = f"id = {job} OR parent_id = {job}"
    return value(site, f"SELECT sum(interruptions) FROM studio_job WHERE {family}")


def serve_again(site):
    site.serve(port=site.url.rpartition(":")[2])


def bookings(count):
    return [chat_record(booking_steps(f"G{n}", rooms=3), id=n, success=True) for n in range(count)]


def replays_by_run(site, runs):
    query = f"SELECT count(*) FROM store_replay WHERE run_id >= {min(runs)} GROUP BY run_id"
    return [count for (count,) in sql(site, query)]


@pytest.mark.once
def test_an_import_and_then_an_export_outlive_their_workers(site):
    owner = site.owner
    owner.add_project("ledgers")
    [last_before] = owner.add_project("other", bookings(1))
    job = owner.upload("ledgers", map(synthetic_run, range(LEDGERS))).json()["id"]
    imported = f"SELECT count(*) FROM store_run WHERE id > {last_before}"
    wait_for(lambda: value(site, imported))
    kill_the_worker(site)
    assert value(site, imported) < LEDGERS
    assert faults.half_written_runs(site) == []
    assert len(owner.ended(job)["result"]["runs"]) == value(site, imported) == LEDGERS
    assert (interruptions(site, job), faults.half_written_runs(site)) == (1, [])
    assert len(owner.listed("runs/", project="ledgers", q=f'"{RARE_PHRASE}"')) == 1
    assert value(site, "SELECT count(*) FROM store_run WHERE source_file_id IS NULL") == 0

    def drafts():
        return list(site.home.glob("scratch/*/*/*"))

    job = owner.export("ledgers").json()["id"]
    wait_for(drafts)
    kill_the_worker(site)
    assert owner.listed("projects/ledgers/datasets/") == []
    assert owner.ended(job)["result"]["version"] == 1
    [dataset] = owner.listed("projects/ledgers/datasets/")
    content = owner.get(f"/api/v1/datasets/{dataset['id']}/download/").content
    with zipfile.ZipFile(io.BytesIO(content)) as files:
        rows = [row for name in files.namelist() if ".jsonl" in name for row in files.open(name)]
    assert len(set(rows)) == len(rows) == dataset["manifest"]["rows"] >= LEDGERS // 2
    assert (interruptions(site, job), drafts()) == (1, [])


def test_a_replay_outlives_its_worker(site):
    runs = site.owner.add_project("hotel", bookings(150))
    site.owner.post("/projects/hotel/replays/start/", data={"engine": "extractive"})
    job = newest_job(site)
    wait_for(lambda: replays_by_run(site, runs))
    kill_the_worker(site)
    assert site.owner.ended(job)["result"]["replayed"] == len(runs)
    assert interruptions(site, job) > 0
    assert replays_by_run(site, runs) == [1] * len(runs)


def test_a_model_replay_resumes_without_paying_twice_after_a_kill_and_after_ctrl_c(site, model):
    runs = site.owner.add_project("inn", bookings(1))
    model.stall_after(3)
    site.owner.post("/projects/inn/replays/start/", data={"engine": "default"})
    job = newest_job(site)
    assert model.stalled.wait(90)
    kill_the_worker(site)
    model.stall_after(3)
    assert model.stalled.wait(90)
    assert replays_by_run(site, runs) == []

    family = [server := psutil.Process(site.server.pid), *server.children(recursive=True)]
    os.killpg(site.server.pid, signal.SIGINT)
    assert site.server.wait(60) == 0
    assert_all_stop(family)
    assert value(site, f"SELECT state FROM studio_job WHERE id = {job}") == "queued"
    assert "Traceback" not in site.log

    model.released.set()
    serve_again(site)
    assert site.owner.ended(job)["result"]["replayed"] == 1
    assert (interruptions(site, job), replays_by_run(site, runs)) == (1, [1])
    asked = [json.dumps(request) for request in model.requests]
    # Only the two calls that were cut off were made again.
    assert len(asked) == len(set(asked)) + 2


def test_no_saved_label_is_lost_when_the_server_is_killed(site):
    [run] = site.owner.add_project("motel", bookings(1))
    with faults.labelling(faults.reviewers_of(site, "motel", 4), run, pause=0.02) as saves:
        wait_for(lambda: len(saves) > 20)
        site.kill(site.server)
    assert {save.status for save in saves} <= {201, None}
    serve_again(site)
    faults.assert_nothing_lost_or_doubled(site, run, saves)
    pivots = site.owner.listed(f"runs/{run}/pivots/")
    assert sum(pivot["version"] for pivot in pivots) == len(faults.stored_notes(site, run))


@pytest.mark.once
def test_nothing_is_left_running_when_serve_alone_is_killed(site):
    server = psutil.Process(site.server.pid)
    # Gunicorn and its web process, the worker and its fork server.
    children = wait_for(lambda: len(found := server.children(recursive=True)) == 4 and found)
    site.server.kill()
    assert_all_stop(children)
