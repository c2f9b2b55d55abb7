"""A team's installation: web and workers that share only PostgreSQL, Redis and the storage."""

import json

import pytest

from tests.support import faults
from tests.support.bookings import booking_steps, chat_record
from tests.support.faults import Owner, newest_job, value
from tests.support.installation import Installation, wait_for
from tests.support.servers import Postgres, Redis, running

pytestmark = pytest.mark.own_servers

RECORDS = [chat_record(booking_steps(rooms=3), success=True)]


class Team:
    def __init__(self, folder, postgres, redis, model):
        self.postgres, self.redis = postgres, redis
        settings = folder / "settings.toml"
        settings.write_text(f'[storage.options]\nlocation = "{folder / "storage"}"\n')
        self.web, *self.workers = (
            Installation(folder / name, postgres.url, redis.url) for name in ("web", "one", "two")
        )
        for installation in (self.web, *self.workers):
            installation.env |= model.env | {"CUEBOOK_SETTINGS": str(settings)}

    def start(self):
        """All at once, on a database that has no tables yet."""
        for worker in self.workers:
            worker.start("worker")
        self.owner = Owner(self.web.serve("--no-worker"))
        self.wait_for_health(status="ok", workers=2)

    def wait_for_health(self, **expected):
        wait_for(lambda: self.owner.get("/healthz").json().items() >= expected.items())


@pytest.fixture(scope="module")
def team(tmp_path_factory, model):
    with running(Postgres()) as postgres, running(Redis()) as redis:
        team = Team(tmp_path_factory.mktemp("team"), postgres, redis, model)
        try:
            team.start()
            yield team
        finally:
            for installation in (team.web, *team.workers):
                installation.stop()


def start_a_model_replay(team, model, project):
    [run] = team.owner.add_project(project, RECORDS)
    model.stall_after(2)
    team.owner.post(f"/projects/{project}/replays/start/", data={"engine": "default"})
    assert model.stalled.wait(90)
    return run, newest_job(team.web)


def replays_of(team, run):
    return value(team.web, f"SELECT count(*) FROM store_replay WHERE run_id = {run}")


def test_files_pass_between_web_and_workers_through_the_storage(team):
    owner = team.owner
    owner.add_project("hotel")
    log = chat_record(booking_steps(rooms=3), success=True)
    form = {"files": ("hotel.json", json.dumps(log))}
    assert owner.post("/projects/hotel/upload/", files=form).status_code < 400
    [run] = owner.ended(newest_job(team.web))["result"]["runs"]
    assert owner.get(f"/runs/{run}/original/").json() == log
    dataset = owner.ended(owner.export("hotel").json()["id"])["result"]["dataset"]
    assert owner.get(f"/api/v1/datasets/{dataset}/download/").content.startswith(b"PK")
    assert not any(any(each.home.glob("files/*")) for each in (team.web, *team.workers))
    assert "(datasets.build, hotel) started" in "".join(worker.log for worker in team.workers)


def test_a_job_sent_again_while_it_runs_is_done_once(team, model):
    run, job = start_a_model_replay(team, model, "inn")
    sending = f"from studio.jobs.broker import enqueue\nfor _ in range(4): enqueue({job})"
    assert team.web.run("shell", "--no-imports", "--command", sending).stderr == ""
    # It is sent after them, so they have been delivered by the time that it is done.
    team.owner.ended(team.owner.export("inn").json()["id"])
    model.released.set()
    assert team.owner.ended(job)["state"] == "done"
    attempts = value(team.web, f"SELECT attempt FROM studio_job WHERE id = {job}")
    assert (attempts, replays_of(team, run)) == (1, 1)


def test_jobs_wait_for_the_broker_and_labels_do_not(team, model):
    run, under_way = start_a_model_replay(team, model, "lodge")
    team.redis.crash()
    team.wait_for_health(status="degraded", broker="down")
    asked_meanwhile = team.owner.export("lodge").json()["id"]
    assert team.owner.post(f"/api/v1/runs/{run}/pivots/", json={"turn": 1}).status_code == 201
    assert "No worker can reach the broker" in team.owner.get("/projects/lodge/jobs/").text
    model.released.set()
    assert team.owner.ended(under_way)["state"] == "done"
    assert team.owner.job(asked_meanwhile)["state"] == "queued"

    team.redis.start()
    faults.pass_time(team.web)
    assert team.owner.ended(asked_meanwhile)["result"]["version"] == 1
    assert len(team.owner.listed("projects/lodge/datasets/")) == 1


def test_everything_carries_on_after_the_database_crashes(team, model):
    run, job = start_a_model_replay(team, model, "motel")
    with faults.labelling(faults.reviewers_of(team.web, "motel", 3), run, pause=0.3) as saves:
        wait_for(lambda: len(saves) > 5)
        team.postgres.crash()
        team.wait_for_health(status="down")
        page = team.owner.get(f"/runs/{run}/")
        assert (page.status_code, "The database is not answering" in page.text) == (503, True)
        model.released.set()
        wait_for(lambda: any("lost the database" in worker.log for worker in team.workers))
        wait_for(lambda: saves[-1].status == 503)
        team.postgres.start()
        wait_for(lambda: saves[-1].status == 201)
    assert {save.status for save in saves} == {201, 503}
    faults.assert_nothing_lost_or_doubled(team.web, run, saves)
    faults.pass_time(team.web)
    assert (team.owner.ended(job)["state"], replays_of(team, run)) == ("done", 1)
    team.wait_for_health(status="ok", workers=2)


def test_another_worker_takes_over_from_a_dead_one(team, model):
    run, job = start_a_model_replay(team, model, "hostel")
    holder = value(team.web, f"SELECT worker FROM studio_job WHERE id = {job}")
    [dying] = [w for w in team.workers if holder.endswith(f":{w.processes[0].pid}")]
    dying.stop()
    model.released.set()
    faults.pass_time(team.web)
    assert (team.owner.ended(job)["state"], replays_of(team, run)) == ("done", 1)
