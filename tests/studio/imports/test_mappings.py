"""The way in for a log whose layout is not known."""

import html
import io
import json
import re
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memory.store.models import Project, Run, SourceFile
from studio.deletion.deleting import delete_run
from tests.support.commands import command
from tests.support.logs import chat, write_files
from tests.support.studio import finish_jobs, signed_in

MAPPING = json.dumps(
    {
        "messages": "log",
        "role": "by",
        "roles": {"client": "user", "solver": "assistant"},
        "content": "words",
    }
)


def odd(answer="It listens on port <b>8080</b>, as the settings say."):
    asked = {"by": "client", "words": "Which port does the service listen on today?"}
    return json.dumps({"log": [asked, {"by": "solver", "words": answer}]})


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("inner/odd.json", text)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content"), [("a.json", odd().encode()), ("a.zip", zipped(odd()))]
)
def test_a_refused_upload_is_mapped_without_being_sent_again(name, content, reviewer, api):
    client = signed_in(reviewer)
    form = {"files": SimpleUploadedFile(name, content)}
    report = client.post("/projects/airline/upload/", form).url
    finish_jobs()
    assert "Write a mapping" in client.get(report).text
    page = client.get(f"{report}mapping/").text
    guess = html.unescape(re.search(r"<textarea[^>]*>([^<]*)<", page)[1])
    assert json.loads(guess) == json.loads(MAPPING) | {"roles": {"client": "?", "solver": "?"}}
    assert "replace each ?" in client.post(f"{report}preview/", {"mapping": guess}).text
    assert "port &lt;b&gt;8080" in client.post(f"{report}preview/", {"mapping": MAPPING}).text

    client.post(f"{report}mapping/", {"mapping": '{"messages": "nowhere"}'})
    assert (Run.objects.count(), Project.objects.get().mappings) == (0, ())
    client.post(f"{report}mapping/", {"mapping": MAPPING})
    finish_jobs()
    run = Run.objects.get()
    assert (run.turn_count, run.batches.get().name, SourceFile.objects.count()) == (1, "a", 1)
    later = api.generic("POST", "/api/v1/runs/?project=Airline", odd("It is 443, I believe."))
    assert later.json()["imported"] == 1


def test_the_command_takes_a_mapping_that_the_project_keeps(ingest, owner, tmp_path):
    folder = write_files(tmp_path / "in", {"a.json": odd()})
    (tmp_path / "map.json").write_text(MAPPING, "utf-8-sig")
    for _ in range(2):
        given = folder, "--project", "Airline", "--no-replay", "--mapping", tmp_path / "map.json"
        assert command("ingest", *given)[0] == 0
    assert ingest({"b.json": odd("It is 443, I believe.")})[1]["imported"] == 1
    [kept] = Project.objects.get().mappings
    signed_in(owner).post("/projects/airline/mappings/", {"was": kept, "remove": "1"})
    assert ingest({"c.json": odd("It is 80, I believe.")})[0] == 1


def test_a_bad_mapping_makes_no_project(db, tmp_path):
    (tmp_path / "map.json").write_text('{"mesages": "log"}')
    _, report = command("ingest", tmp_path, "--project", "P", "--mapping", tmp_path / "map.json")
    assert "Did you mean `messages`?" in report["error"]
    assert not Project.objects.exists()


def test_deleting_a_run_takes_the_files_that_wait_for_a_mapping(ingest, owner):
    ingest({"odd.json": odd()})
    ingest({"a.json": {"messages": chat()}})
    assert SourceFile.objects.count() == 2
    delete_run(owner, Run.objects.get())
    assert not SourceFile.objects.exists()
