import json
import os
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from memory.settings import for_trigger
from memory.store.models import Project, Run, SourceFile
from memory.store.originals import read_original
from memory.store.projects import ensure_project, set_role
from studio.backups import tables
from studio.backups.saving import save_backup
from studio.cleanup.finishing import finish_deletions
from studio.imports.enqueue import upload_job
from studio.jobs import queue
from studio.jobs.models import Job
from studio.jobs.stored_files import files_in_use, files_under
from studio.llm.models import CachedReply
from tests.support.bookings import chat_record
from tests.support.commands import command
from tests.support.memory_model import memory_model, service_steps
from tests.support.model_server import ModelServer
from tests.support.studio import api_as, signed_in
from tests.support.turns import says, user

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("empty_storage")]

SECRET = "zanzibarquokka"


def record(task, *more_steps):
    steps = [*service_steps(4, f"Find the ports of {task}."), *more_steps]
    return chat_record(steps, id="private" if task == SECRET else task, success=True)


def lines(*records):
    return "\n".join(map(json.dumps, records)).encode()


@pytest.fixture
def api(owner):
    return api_as(owner)


@pytest.fixture
def upload(api, project):
    project.memory_settings = for_trigger(400, 300)
    project.save()

    def send(*records, into="airline"):
        return api.post(
            f"/api/v1/runs/?project={into}", lines(*records), content_type="application/jsonl"
        ).json()["runs"]

    return send


def places_holding(text):
    """Tables, the index, the bytes of SQLite's files, and the stored files, unpacked."""
    contents = {label: tables.dump(model) for label, model in tables.kept_models(apps).items()}
    for name in files_under():
        with default_storage.open(name) as file:
            contents[name] = [file.read()]
        if name.endswith(".zst"):
            contents[name] = read_original(SourceFile(stored_as=name))
    if connection.vendor == "sqlite":
        file = Path(connection.settings_dict["NAME"])
        contents |= {part.name: [part.read_bytes()] for part in file.parent.glob(f"{file.name}*")}
    else:
        with connection.cursor() as cursor:
            cursor.execute("SELECT words FROM store_search")
            contents["index"] = [words.encode() for (words,) in cursor.fetchall()]
    # The index stores a word without the letters that it shares with the one before it.
    return {name for name, chunks in contents.items() if text[3:].encode() in b"".join(chunks)}


def found_by(api, words):
    return [run["id"] for run in api.get("/api/v1/runs/", {"q": words}).json()["results"]]


def test_a_deleted_run_is_nowhere_and_its_neighbours_are_whole(
    api, upload, owner, project, settings
):
    still_going = record(SECRET) | {"success": None}
    doomed, neighbour = upload(still_going, record("north"))
    upload(record(SECRET, user("Go on."), says(f"{SECRET} again.")))
    *_, late = upload(still_going, record("east"))
    [apart] = upload(record("south"))
    with ModelServer(then=memory_model(cue=f"About {SECRET} [turn 1].")) as server:
        settings.OPERATOR = {"models": {"default": {"url": server.url, "model": "scripted"}}}
        command("replay", "--project", "airline", "--engine", "model", "--limit", 1)
    api.post(f"/api/v1/runs/{doomed}/pivots/", {"turn": 1, "note": f"It says {SECRET}."})
    recall = api.post(f"/api/v1/runs/{doomed}/recalls/", {"turn": 6, "intent": SECRET}).json()
    rating = {"relevance": 1, "coverage": 2, "consistency": 3}
    assert api.post(f"/api/v1/recalls/{recall['id']}/ratings/", rating).status_code == 201
    api.get(f"/api/v1/runs/{doomed}/suggestions/")
    queue.cancel(upload_job(owner, project, [("again.jsonl", ContentFile(lines(record(SECRET))))]))
    left_by_a_crash = default_storage.save(f"projects/{project.pk}/uploads/0", ContentFile(SECRET))
    os.utime(default_storage.path(left_by_a_crash), (0, 0))
    expected = {"store.storedturn", "studio.cachedreply", "annotation.labelversion"}
    assert expected < places_holding(SECRET)

    answer = api.delete(f"/api/v1/runs/{doomed}/?confirm={doomed}").json()
    assert (answer["detail"], answer["labels"], answer["original_files"]) == ("Deleted.", 2, 3)
    assert answer["runs_losing_their_original"] == 2
    assert places_holding(SECRET) == set()
    assert (found_by(api, SECRET), found_by(api, "ports")) == ([], [neighbour, late, apart])
    assert set(files_under()) == files_in_use() == {Run.objects.get(pk=apart).source_file.stored_as}
    pages = [f"/runs/{neighbour}/", *Job.objects.exclude(link="").values_list("link", flat=True)]
    assert {signed_in(owner).get(page).status_code for page in pages} == {200}
    assert upload(record(SECRET)) > [apart]


def test_deleting_asks_first_and_names_the_datasets_that_keep_the_text(
    api, upload, owner, tmp_path
):
    [run] = upload(record(SECRET))
    recipe = ("--kind", "sft", "--format", "trl", "--rows", "successful-runs")
    command("export", "--project", "airline", *recipe, "--out", tmp_path / "out")
    [later] = upload(record("north"))
    client, name = signed_in(owner), "airline-sft-trl-v1"

    question = api.delete(f"/api/v1/runs/{run}/?confirm=yes")
    assert (question.status_code, question.json()["datasets"][0]["name"]) == (409, name)
    assert f"/runs/{run}/delete/" in client.get(f"/runs/{run}/").text
    assert name in client.get(f"/runs/{run}/delete/").text
    assert "No dataset holds it." in client.get(f"/runs/{later}/delete/").text
    assert Run.objects.count() == 2
    assert f"still in {name}" in client.post(f"/runs/{run}/delete/", follow=True).text
    assert client.get(f"/runs/{run}/").status_code == 404


def test_only_an_owner_deletes(upload, reviewer, member):
    [run] = upload(record("north"))
    for person, status in ((reviewer, 403), (member("cy", None), 404)):
        for path, word in ((f"runs/{run}/", run), ("projects/airline/", "airline")):
            page = signed_in(person).post(f"/{path}delete/", {"confirm": word})
            route = api_as(person).delete(f"/api/v1/{path}?confirm={word}")
            assert (page.status_code, route.status_code) == (status, status)
    assert Run.objects.count() == 1


def test_a_run_is_not_deleted_under_a_running_job(api, upload):
    [run] = upload(record("north"))
    Job.objects.update(state="running")
    refusal = api.delete(f"/api/v1/runs/{run}/?confirm={run}")
    assert (refusal.status_code, Run.objects.count()) == (409, 1)
    assert "cancel it on the Jobs page" in refusal.json()["detail"]


def test_a_deleted_project_is_nowhere_and_another_is_whole(api, upload, owner, project):
    set_role(ensure_project("Hotel")[0], owner, "owner")
    [kept] = upload(record("north"), into="hotel")
    run, _ = upload(record(SECRET), record("north"))
    api.post(f"/api/v1/runs/{run}/pivots/", {"turn": 1, "note": SECRET})
    api.post("/api/v1/projects/airline/queues/", {"name": SECRET})
    CachedReply.objects.create(project=project, key="k", reply={"content": SECRET})
    client = signed_in(owner)
    assert "/projects/airline/delete/" in client.get("/projects/airline/settings/").text
    assert api.delete("/api/v1/projects/airline/").json()["runs"] == 2
    assert client.post("/projects/airline/delete/", {"confirm": "hotel"}).status_code == 400
    assert Run.objects.count() == 3

    assert client.post("/projects/airline/delete/", {"confirm": " Airline "}).url == "/"
    assert places_holding(SECRET) == set()
    assert not default_storage.exists(f"projects/{project.pk}")
    assert ([p.slug for p in Project.objects.all()], found_by(api, "north")) == (["hotel"], [kept])
    assert api.delete("/api/v1/projects/hotel/?confirm=hotel").json()["deleted"]
    assert list(files_under()) == []


@pytest.mark.parametrize("path", ["runs/{run}/?confirm={run}", "projects/airline/?confirm=airline"])
def test_a_deletion_that_was_killed_is_in_no_backup_and_the_next_command_finishes_it(
    api, upload, monkeypatch, tmp_path, path
):
    [run] = upload(record(SECRET))
    with monkeypatch.context() as killed:
        killed.setattr("studio.deletion.deleting.finish_deletions", lambda: "")
        api.delete("/api/v1/" + path.format(run=run))
    assert len(list(files_under())) == 1

    save_backup(tmp_path / "backup.zip")
    with ZipFile(tmp_path / "backup.zip") as backup:
        assert [name for name in backup.namelist() if "originals" in name] == []

    finish_deletions()
    assert (list(files_under()), places_holding(SECRET)) == ([], set())
