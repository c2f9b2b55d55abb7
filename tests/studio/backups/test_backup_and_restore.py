import json
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection, migrations, models
from django.db.migrations.loader import MigrationLoader

from memory.store import search_index
from memory.store.fields import StructField
from memory.store.models import Project, Run, SourceFile
from memory.store.originals import read_original
from studio.accounts.credentials import issue_token, local_owner
from studio.backups import archive, saving, tables
from studio.jobs import stored_files
from studio.jobs.models import Job
from tests.support.bookings import booking_steps, chat_record
from tests.support.commands import command
from tests.support.installation import installed
from tests.support.requirements import POSTGRES_URL
from tests.support.studio import api_as
from tests.support.turns import transcript_of, user

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("empty_storage")]

AWKWARD = '缓存 🙂 \u2028 "quoted" \\ %s'
LOG = "\n".join(
    json.dumps(chat_record([*booking_steps(guest, rooms=3), user(AWKWARD)], id=guest))
    for guest in ("Ada", "Grace")
).encode()
SAMPLES = {
    "BooleanField": True,
    "CharField": "é",
    "DateTimeField": datetime(2026, 3, 1, 23, 30, 0, 1, UTC),
    "FloatField": 0.1,
    "JSONField": {"a": [AWKWARD, 9007199254740995, None]},
    "TextField": AWKWARD,
    "UUIDField": uuid.UUID(int=7),
}


@pytest.fixture
def runs(owner, project):
    api = api_as(owner)
    ids = api.post("/api/v1/runs/?project=airline", LOG, content_type="text/plain").json()["runs"]
    api.post(f"/api/v1/runs/{ids[0]}/pivots/", {"turn": 1, "note": AWKWARD})
    return ids


@pytest.fixture
def backup(runs, tmp_path):
    assert command("backup", tmp_path / "backup.zip")[0] == 0
    return tmp_path / "backup.zip"


def empty_the_home():
    call_command("flush", interactive=False, inhibit_post_migrate=True)
    search_index.clear()
    stored_files.remove_folder(stored_files.ROOT)


def contents(path):
    with zipfile.ZipFile(path) as backup:
        entries = {name: backup.read(name) for name in backup.namelist()}
    manifest = json.loads(entries.pop(archive.MANIFEST)) | {"created_at": None}
    for name in filter(lambda name: name.startswith("tables/"), entries):
        entries[name] = [json.loads(line) for line in entries[name].splitlines()]
    return entries | {"manifest": manifest}


def edited(path, name, change):
    copy = path.with_name("edited.zip")
    with zipfile.ZipFile(path) as backup, zipfile.ZipFile(copy, "w") as new:
        for entry in backup.namelist():
            new.writestr(entry, change(backup.read(entry)) if entry == name else backup.read(entry))
    return copy


def key_of_a_row(model):
    """Of a row that is made up if there is none, so that no model or kind of field goes untried."""
    rows = model._base_manager
    if not rows.exists():
        fields = [field for field in model._meta.concrete_fields if not field.auto_created]
        rows.create(**{field.attname: sample_for(field) for field in fields})
    return rows.values_list("pk", flat=True).first()


def sample_for(field):
    if field.is_relation:
        return key_of_a_row(field.related_model)
    if isinstance(field, StructField):
        sample = {"z": AWKWARD, "a": 1}
        return [sample] if field.name == "items" else sample
    if field.name == "stored_as":
        return ""
    return 7 if isinstance(field, models.IntegerField) else SAMPLES[field.get_internal_type()]


@pytest.mark.postgres
def test_every_table_goes_to_the_other_database_and_back(
    runs, owner, add_run, tmp_path, monkeypatch
):
    token = issue_token(owner)
    local_owner()
    deleted = add_run(transcript_of(user("Gone."))).pk
    api_as(owner).delete(f"/api/v1/runs/{deleted}/?confirm={deleted}")
    for model in tables.kept_models(apps).values():
        key_of_a_row(model)
    monkeypatch.setenv("CUEBOOK_TOKENIZERS", str(tmp_path))
    (tmp_path / "small.json").write_text("{}")
    first, second, third = (tmp_path / f"{number}.zip" for number in range(3))
    command("backup", first)
    assert all(table["rows"] for table in contents(first)["manifest"]["tables"].values())

    other_server = POSTGRES_URL if connection.vendor == "sqlite" else ""
    with installed(tmp_path / "other", other_server, "") as other:
        assert other.json("restore", first)["runs"] == 2
        other.json("backup", second)
        other.serve("--no-worker")
        with other.client(token) as api:
            assert len(api.get("runs/", params={"q": "缓存"}).json()["results"]) == 2
            body = json.dumps(chat_record(booking_steps("Alan", rooms=1)))
            added = api.post("runs/?project=airline&replay=false", content=body).json()["runs"]
            assert added == [deleted + 1]
    assert contents(second) == contents(first)

    empty_the_home()
    assert command("restore", second)[0] == 0
    command("backup", third)
    assert contents(third) == contents(first)
    assert b"".join(read_original(SourceFile.objects.get())) == LOG
    assert len(api_as(owner).get("/api/v1/runs/", {"q": "缓存"}).json()["results"]) == 2
    assert add_run(transcript_of(user("New."))).pk == deleted + 1


def meanwhile(act):
    """Do it on another connection, as a server would."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(act).result()
        pool.submit(lambda: connection.close()).result()


def test_a_backup_is_of_one_moment_and_makes_no_writer_wait(runs, add_run, tmp_path):
    def write(done, total=None, note=""):
        meanwhile(lambda: add_run(transcript_of(user(f"Written during {note} {done}."))))

    saving.save_backup(tmp_path / "backup.zip", write)
    assert Run.objects.count() > 3
    empty_the_home()
    command("restore", tmp_path / "backup.zip")
    assert sorted(Run.objects.values_list("pk", flat=True)) == runs


def test_a_file_deleted_during_a_backup_is_not_left_dangling(runs, tmp_path):
    name = SourceFile.objects.get().stored_as

    def delete():
        SourceFile.objects.all().delete()
        default_storage.delete(name)

    manifest = saving.save_backup(tmp_path / "backup.zip", lambda *_: meanwhile(delete))
    assert (manifest.tables["store.sourcefile"].rows, manifest.missing_files) == (0, [])


def test_a_file_that_was_lost_earlier_is_reported(runs, tmp_path):
    default_storage.delete(name := SourceFile.objects.get().stored_as)
    status, report = command("backup", tmp_path / "backup.zip")
    assert (status, report["runs"], report["missing_files"]) == (0, 2, [name])


@pytest.mark.once
def test_a_later_version_migrates_what_it_restores(backup, monkeypatch):
    def shout(apps, schema_editor):
        for project in apps.get_model("store", "Project").objects.all():
            project.name = f"{project.old_name.upper()}!"
            project.save()

    class Later(migrations.Migration):
        dependencies = MigrationLoader(None).graph.leaf_nodes("store")
        operations = [
            migrations.RenameField("project", "name", "old_name"),
            migrations.AddField("project", "name", models.CharField(max_length=100, default="")),
            migrations.RunPython(shout),
            migrations.RemoveField("project", "old_name"),
        ]

    def load_disk(loader, load=MigrationLoader.load_disk):
        load(loader)
        loader.disk_migrations["store", "9999_later"] = Later("9999_later", "store")

    empty_the_home()
    monkeypatch.setattr(MigrationLoader, "load_disk", load_disk)
    try:
        assert command("restore", backup)[0] == 0
        assert (Project.objects.get().name, Run.objects.count()) == ("AIRLINE!", 2)
        monkeypatch.undo()
        assert "A newer Cuebook has upgraded this database" in command("login")[1]["error"]
    finally:
        with connection.cursor() as cursor:
            cursor.execute("DELETE FROM django_migrations WHERE name = '9999_later'")


def test_a_bad_archive_is_refused_and_leaves_the_home_empty(backup, tmp_path):
    def manifest_with(**fields):
        return edited(backup, archive.MANIFEST, lambda text: json.dumps(json.loads(text) | fields))

    def written(content):
        (tmp_path / "bad.zip").write_bytes(content)
        return tmp_path / "bad.zip"

    whole, original = (
        backup.read_bytes(),
        Path(default_storage.path(SourceFile.objects.get().stored_as)),
    )
    stored = original.read_bytes()
    empty_the_home()
    for make, cause in (
        (lambda: tmp_path / "absent.zip", "No such file"),
        (lambda: written(whole[:-500]), "cut short"),
        (lambda: written(b"PK\x05\x06" + bytes(18)), "not a Cuebook backup"),
        (lambda: written(whole.replace(stored, stored[::-1])), "is damaged"),
        (lambda: edited(backup, "tables/store.run.jsonl", lambda _: b""), "is damaged"),
        (lambda: edited(backup, "tables/store.run.jsonl", lambda _: b"7\n"), "is damaged"),
        (lambda: manifest_with(format=2, cuebook="9.0", tables=None), "newer Cuebook, 9.0"),
        (lambda: manifest_with(migrations=[["store", "9999_later"]]), "newer Cuebook"),
    ):
        status, report = command("restore", make())
        assert (status, Project.objects.count(), User.objects.count()) == (1, 0, 0)
        assert cause in report["error"]
        assert list(stored_files.files_under()) == []


def test_a_home_that_was_only_started_is_empty_and_one_with_work_is_not(runs, tmp_path):
    Job.objects.update(state="running")
    command("backup", tmp_path / "backup.zip")
    assert "never merged" in command("restore", tmp_path / "backup.zip")[1]["error"]
    empty_the_home()
    command("login")
    assert command("restore", tmp_path / "backup.zip")[1]["labels"] == 1
    assert set(Job.objects.values_list("state", flat=True)) == {"failed"}


def test_a_backup_is_private_and_replaces_only_an_earlier_backup(backup, tmp_path):
    assert (command("backup", backup)[0], backup.stat().st_mode & 0o777) == (0, 0o600)
    (tmp_path / "runs.jsonl").write_bytes(LOG)
    for path, cause in (
        (tmp_path / "runs.jsonl", "is not a backup"),
        (tmp_path, "is a folder"),
        (tmp_path / "absent" / "backup.zip", "cannot be written"),
    ):
        assert cause in command("backup", path)[1]["error"]
    empty_the_home()
    assert "was not replaced" in command("backup", backup)[1]["error"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup.zip", "runs.jsonl"]
    assert (tmp_path / "runs.jsonl").read_bytes() == LOG
