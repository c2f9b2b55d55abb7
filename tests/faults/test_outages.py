"""A team's installation: web and workers that share only PostgreSQL, Redis and the storage."""

import hashlib
import json
from contextlib import nullcontext

import pytest

from tests.support import faults
from tests.support.bookings import booking_steps, chat_record
from tests.support.diagnoses import CAUSE, diagnosing
from tests.support.faults import Owner, newest_job, value
from tests.support.images import encoded, image_block, png
from tests.support.installation import Installation, wait_for
from tests.support.request_files import reply_line
from tests.support.requirements import WEED
from tests.support.servers import Bucket, Postgres, Redis, running

pytestmark = pytest.mark.own_servers

RECORDS = [chat_record(booking_steps(rooms=3), success=True)]


class Team:
    def __init__(self, folder, postgres, redis, bucket, model):
        self.postgres, self.redis, self.bucket = postgres, redis, bucket
        settings = folder / "settings.toml"
        shared_folder = f'[storage.options]\nlocation = "{folder / "storage"}"\n'
        settings.write_text(bucket.settings("team") if bucket else shared_folder)
        self.web, *self.workers = (
            Installation(folder / name, postgres.url, redis.url) for name in ("web", "one", "two")
        )
        for installation in (self.web, *self.workers):
            installation.env |= model.env | Bucket.ENV | {"CUEBOOK_SETTINGS": str(settings)}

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
    storage = running(Bucket(tmp_path_factory.mktemp("bucket"))) if WEED else nullcontext()
    with running(Postgres()) as postgres, running(Redis()) as redis, storage as bucket:
        team = Team(tmp_path_factory.mktemp("team"), postgres, redis, bucket, model)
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


def draft_by_request_files(team, project):
    form = {"model": "file:"}
    assert team.owner.post(f"/projects/{project}/suggestions/", data=form).status_code == 302
    job = value(team.web, "SELECT max(id) FROM studio_job WHERE kind LIKE 'suggestions.%'")
    answer = diagnosing(quote="a quiet room")
    while (state := team.owner.ended(job)["state"]) == "paused":
        requests = team.owner.get(f"/jobs/{job}/requests.jsonl").text.splitlines()
        replies = "\n".join(json.dumps(reply_line(json.loads(line), answer)) for line in requests)
        sent = team.owner.post(f"/jobs/{job}/replies/", files={"replies": ("out.jsonl", replies)})
        assert sent.status_code == 302
    assert state == "done"


@pytest.mark.s3
def test_every_file_passes_through_a_bucket(team, tmp_path):
    owner, bucket = team.owner, team.bucket
    owner.add_project("hotel")
    failed = chat_record(booking_steps("Bo", rooms=3), success=False)
    request = failed["messages"][1]
    request["content"] = [{"type": "text", "text": request["content"]}, image_block()]
    form = [("files", (f"{n}.json", json.dumps(log))) for n, log in enumerate([failed, *RECORDS])]
    assert owner.post("/projects/hotel/upload/", files=form).status_code < 400
    job = value(team.web, "SELECT max(id) FROM studio_job WHERE kind = 'imports.import_runs'")
    run, _ = sorted(owner.ended(job)["result"]["runs"])
    assert owner.get(f"/runs/{run}/original/").json() == failed
    assert owner.get(f"/images/{hashlib.sha256(png()).hexdigest()}/").content == png()

    draft_by_request_files(team, "hotel")
    assert CAUSE in owner.get(f"/api/v1/runs/{run}/labels/").text
    dataset = owner.ended(owner.export("hotel").json()["id"])["result"]["dataset"]
    assert owner.get(f"/api/v1/datasets/{dataset}/download/").content.startswith(b"PK")
    assert not any(any(each.home.glob("files/*")) for each in (team.web, *team.workers))
    assert "(datasets.build, hotel) started" in "".join(worker.log for worker in team.workers)

    def kinds_of_file():
        return sorted(name.split("/")[2] for name in bucket.files("team"))

    assert kinds_of_file() == ["datasets", "images", "originals", "originals"]
    assert team.web.json("backup", tmp_path / "backup.zip")["missing_files"] == []
    other, settings = Installation(tmp_path / "other"), tmp_path / "settings.toml"
    other.env |= Bucket.ENV | {"CUEBOOK_SETTINGS": str(settings)}
    settings.write_text(bucket.settings("other"))
    assert other.json("restore", tmp_path / "backup.zip")["runs"] == 2
    assert bucket.files("other") == bucket.files("team")
    other.json("download", "--project", "hotel", "--out", tmp_path / "runs.jsonl")
    assert encoded(png()) in (tmp_path / "runs.jsonl").read_text()
    other.env["AWS_SECRET_ACCESS_KEY"] = "mistyped"
    refused = other.run("backup", tmp_path / "second.zip")
    assert "The storage cannot be used (SignatureDoesNotMatch)" in refused.stderr

    wait_for(lambda: owner.delete(f"/api/v1/runs/{run}/?confirm={run}").status_code == 200)
    assert kinds_of_file() == ["datasets", "originals"]
    assert owner.delete("/api/v1/projects/hotel/?confirm=hotel").status_code == 200
    assert (kinds_of_file(), len(bucket.files("other"))) == ([], 4)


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
