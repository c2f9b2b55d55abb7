"""Importing from the browser and through the API."""

import gzip
import json

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from memory.files import limits
from memory.store.models import Project, Run
from studio.imports import api as imports_api
from studio.jobs.models import Job
from tests.support import logs
from tests.support.studio import api_as, finish_jobs, signed_in

RUNS = "/api/v1/runs/?project=Airline"
LINE = json.dumps({"messages": logs.chat()}).encode() + b"\n"


def post(client, body, kind="application/octet-stream", address=RUNS):
    return client.generic("POST", address, body, kind)


def upload(user, files, address="/projects/airline/upload/"):
    """Gives the report's page once the import has ended."""
    client = signed_in(user)
    uploads = [SimpleUploadedFile("file", content) for content in files.values()]
    answer = client.post(address, {"files": uploads, "paths": list(files)})
    finish_jobs()
    return client.get(answer.url).text


@pytest.mark.parametrize(
    "kind", ["application/json", "application/x-www-form-urlencoded", "application/gzip", ""]
)
def test_the_body_is_the_file_whatever_it_is_said_to_be(kind, api):
    first, second = post(api, gzip.compress(LINE), kind), post(api, LINE, kind)
    assert (first.status_code, first.json()["imported"]) == (201, 1)
    assert (second.status_code, second.json()["duplicates"]) == (200, 1)
    assert Run.objects.get().replays.count() == 1


def test_a_form_may_hold_the_file(api):
    form = {"file": SimpleUploadedFile("a.jsonl", LINE)}
    answer = api.post(f"{RUNS}&replay=false", form, format="multipart")
    assert (answer.status_code, Run.objects.get().source_name) == (201, "a.jsonl")
    assert not Run.objects.get().replays.exists()


def test_bad_records_are_named_and_a_body_of_nothing_else_is_refused(api):
    cut = {"file": "body", "line": 2, "reason": "the JSON ends early."}
    answer = post(api, LINE + LINE[:-9])
    assert (answer.status_code, answer.json()["rejected"]) == (201, [cut])
    answer = post(api, b"\n" + LINE[:-9])
    assert (answer.status_code, answer.json()["rejected"]) == (400, [cut])
    assert "empty" in post(api, b"").json()["detail"]


def test_a_large_body_becomes_a_job_and_one_past_the_limit_is_refused(api, monkeypatch):
    monkeypatch.setattr(imports_api, "ANSWERED_AT_ONCE", len(LINE) - 1)
    answer = post(api, LINE)
    assert (answer.status_code, Run.objects.count()) == (202, 0)
    finish_jobs()
    assert api.get(answer["Location"]).json()["result"]["imported"] == 1

    monkeypatch.setattr(limits, "FILE_BYTES", len(LINE) - 1)
    assert post(api, LINE).status_code == 413


def test_only_a_reviewer_or_an_owner_may_import(member):
    viewer, outsider = member("viewer", "viewer"), member("outsider", None)
    clients = APIClient(), api_as(viewer), api_as(outsider)
    assert [post(client, LINE).status_code for client in clients] == [401, 403, 404]
    for user, status in ((viewer, 403), (outsider, 404)):
        form = {"files": SimpleUploadedFile("a.json", LINE)}
        assert signed_in(user).post("/projects/airline/upload/", form).status_code == status
    assert not Job.objects.exists()


def test_the_report_says_what_came_in_was_repaired_and_was_refused(reviewer, member):
    trajectory = logs.LOGS["mini-swe-agent 1.1"][1]
    files = {
        "exp/trajs/T-1/T-1.traj.json": json.dumps(trajectory).encode(),
        "exp/logs/T-1/report.json": b'{"T-1": {"resolved": true}}',
        "exp/nul.json": LINE.replace(b"port", b"\\u0000"),
        "exp/../../<b>cut.jsonl": LINE[:-9],
    }
    page = upload(reviewer, files)
    assert "2 runs imported, 1 with repairs or gaps, 1 rejected." in page
    assert "NUL characters were replaced" in page
    assert "exp/&lt;b&gt;cut.jsonl" in page
    assert Run.objects.get(task_id="T-1").outcome == "success"

    job = Job.objects.get(parent=None)
    assert not any(default_storage.exists(u["stored_as"]) for u in job.parameters["uploads"])
    assert "2 runs imported" in signed_in(reviewer).get("/projects/airline/import/").text
    assert signed_in(member("outsider", None)).get(f"/imports/{job.pk}/").status_code == 404


def test_an_upload_from_the_home_page_makes_a_project_named_after_it(owner):
    upload(owner, {"night runs/a.jsonl": LINE}, "/upload/")
    assert Project.objects.get(name="night runs").runs.count() == 1
