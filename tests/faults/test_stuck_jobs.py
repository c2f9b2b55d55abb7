"""A job that spins in C code, holding the interpreter's lock, under a real server and worker."""

import os
import signal
import sys

import psutil
import pytest

from tests.support.bookings import booking_steps, chat_record
from tests.support.corpus import CHECKOUT
from tests.support.faults import Owner, assert_all_stop, newest_job, value
from tests.support.installation import installed, wait_for

pytestmark = pytest.mark.database

# Cuebook, except that an export spins for ever if it finds the file `spin`.
PROGRAM = """
import itertools, os, pathlib, sys, tempfile
sys.path.insert(0, {checkout!r})
os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
import django
django.setup()
import studio.cli, studio.datasets.jobs, studio.jobs.watching

def build(job, progress):
    if pathlib.Path("spin").exists():
        tempfile.mkstemp(prefix="run-text-")
        os.rename("spin", f"spinning-{{os.getpid()}}")
        sum(itertools.repeat(0))
    return {{"attempt": job.attempt}}

studio.datasets.jobs.build = build
studio.jobs.watching.MAX_SILENCES = 5
studio.cli.main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    command = [sys.executable, "-c", PROGRAM.format(checkout=str(CHECKOUT))]
    with installed(tmp_path_factory.mktemp("stuck"), command=command) as installation:
        installation.owner = Owner(installation.serve())
        installation.owner.add_project("hotel", [chat_record(booking_steps(), success=True)])
        yield installation


def start_spinning(site):
    (site.folder / "spin").touch()
    job = site.owner.export("hotel").json()["id"]
    [marker] = wait_for(lambda: list(site.folder.glob("spinning-*")))
    marker.unlink()
    return job, psutil.Process(int(marker.name.partition("-")[2]))


def is_dead(process):
    try:
        return process.status() != psutil.STATUS_RUNNING or not process.num_fds()
    except psutil.Error:
        return True


def test_it_holds_up_nothing_and_is_cancelled_only_once_it_is_dead(site):
    owner = site.owner
    job, process = start_spinning(site)
    owner.post("/projects/hotel/replays/start/", data={"engine": "extractive"})
    assert owner.ended(newest_job(site))["result"]["replayed"] == 1
    assert owner.get("/healthz?worker").is_success

    owner.post(f"/jobs/{job}/cancel/")
    assert owner.job(job).items() >= {"state": "running", "cancelling": True}.items()
    assert "stopping" in owner.get("/projects/hotel/jobs/").text
    assert owner.post(f"/api/v1/jobs/{job}/cancel/").json()["state"] == "cancelled"
    assert is_dead(process)
    assert list(site.home.rglob("run-text-*")) == []
    owner.post(f"/api/v1/jobs/{job}/retry/")
    assert owner.ended(job)["result"] == {"attempt": 2}


@pytest.mark.once
def test_it_is_ended_if_nobody_cancels_it(site):
    job, process = start_spinning(site)
    assert "stopped answering" in site.owner.ended(job)["error"]
    assert is_dead(process)


@pytest.mark.once
@pytest.mark.parametrize("victim", ["job", "fork server", "worker"])
def test_it_dies_with_any_process_above_it_and_is_done_once_afterwards(site, victim):
    job, process = start_spinning(site)
    family = {"job": process, "fork server": process.parent(), "worker": process.parents()[1]}
    os.kill(family[victim].pid, signal.SIGKILL)
    assert_all_stop([process])
    assert site.owner.ended(job)["result"] == {"attempt": 2}
    assert value(site, f"SELECT interruptions FROM studio_job WHERE id = {job}") <= 1
    assert list(site.home.rglob("run-text-*")) == []
    assert "Traceback" not in site.log
