"""What each release offered is still offered, and what it stored still opens whole."""

import gzip
import json
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.releases.freeze import PROJECT, scripted, sha256
from tests.releases.interface import REQUIRED, offered
from tests.support.commands import command
from tests.support.faults import Owner, sql
from tests.support.installation import installed
from tests.support.model_server import ModelServer
from tests.support.requirements import POSTGRES_URL

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.txt"))
LABEL_KINDS = {
    *("pivot", "no_pivot", "action", "rating", "preference", "cue_verdict"),
    *("reminder_verdict", "missed_reminder", "plan", "plan_deviation"),
}


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


def test_every_command_flag_route_and_field_is_still_offered(release):
    then, now = set((release / "interface.txt").read_text().splitlines()), offered()

    gone = {line for line in then - now if not line.endswith(REQUIRED)}
    demanded = {line for line in now - then if line.endswith(REQUIRED)}

    assert gone == set()
    assert {line for line in demanded if line.partition(": ")[0] in then} == set()


def without_additions(now, then):
    """`now`, less the fields that `then` lacks, since adding one breaks nothing."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def check_whole(cuebook, release):
    stored = json.loads((release / "stored.json").read_text())
    headers = {"Authorization": stored["authorization"]}
    client = httpx.Client(base_url=cuebook.serve().url, headers=headers, timeout=90)

    for path, then in stored["answers"].items():
        assert without_additions(client.get(f"/api/v1/{path}").json(), then) == then, path
    for file in stored["answers"]["datasets/1/"]["manifest"]["files"]:
        content = client.get("/api/v1/datasets/1/download/", params={"file": file["name"]}).content
        assert sha256(content) == file["sha256"]

    client.get(cuebook.link)
    for page in ("/runs/1/", "/runs/1/original/", "/runs/1/calls/", "/experiments/1/"):
        assert client.get(page).status_code == 200, page
    for page, digest in stored.get("files", {}).items():
        assert sha256(client.get(page).content) == digest, page
    # A row is dropped if its stored prompt can no longer be rebuilt to the letter.
    # 0.1.0/breaks.md gives the reasons for these flags, and for leaving out the silences.
    flags = ("--project", PROJECT, "--kind", "sft", "--out", "sft")
    flags += ("--keep-ungrounded", "--min-rating", "6")
    manifest = next(f for f in cuebook.json("export", *flags)["files"] if "manifest" in f)
    now = json.loads(Path(manifest).read_text())["calls"]
    then = stored["answers"]["datasets/1/"]["manifest"]["calls"]
    assert all(now[call] >= then[call] for call in then.keys() - {"silence"}), now


def test_its_home_opens_whole(release, tmp_path):
    with installed(tmp_path, database_server="", broker="") as cuebook:
        with zipfile.ZipFile(release / "home.zip") as home:
            home.extractall(cuebook.home)
        check_whole(cuebook, release)


@pytest.mark.postgres
def test_its_postgres_database_is_upgraded_in_place(release, tmp_path):
    with installed(tmp_path, POSTGRES_URL, broker="") as cuebook:
        sql(cuebook, gzip.decompress((release / "postgres.sql.gz").read_bytes()))
        with zipfile.ZipFile(release / "home.zip") as home:
            home.extractall(cuebook.home, [name for name in home.namelist() if "files/" in name])
        check_whole(cuebook, release)


def test_its_backup_restores_whole(release, cuebook):
    cuebook.json("restore", release / "backup.zip")
    check_whole(cuebook, release)


@pytest.mark.once
def test_its_queued_jobs_run(release, cuebook):
    cuebook.json("restore", release / "queued.zip")
    stopped = "SELECT id, kind FROM studio_job WHERE state = 'failed' AND parent_id IS NULL"
    # That one needs torch, so test_measure_project.py runs it.
    jobs = sql(cuebook, f"{stopped} AND kind != 'plans.measure'")
    assert len({kind for _, kind in jobs}) >= 10

    with ModelServer(then=scripted) as model:
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        owner = Owner(cuebook.serve())
        for job, _ in jobs:
            owner.post(f"/api/v1/jobs/{job}/retry/").raise_for_status()
        ended = [(kind, owner.ended(job)) for job, kind in jobs]

    assert [(kind, job) for kind, job in ended if job["state"] != "done"] == []


def test_its_download_imports_with_every_kind_of_label(release, db):
    from annotation.models import Label

    status, report = command("ingest", release / "runs.jsonl", "--project=again", "--no-replay")

    assert (status, report["rejected"], report["repaired"]) == (0, [], [])
    assert set(Label.objects.values_list("kind", flat=True)) == LABEL_KINDS
