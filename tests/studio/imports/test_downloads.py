import json
import re

import pytest
from django.core.management import call_command

from annotation.kinds import Pivot, Rating
from annotation.labels.checks import Place
from annotation.labels.saving import save_label
from annotation.models import Label
from memory.store.models import Project, Run
from studio.imports import downloads
from tests.support import logs
from tests.support.commands import command
from tests.support.corpus import CHECKOUT
from tests.support.memory_model import service_steps
from tests.support.reviewing import failure
from tests.support.studio import api_as, signed_in
from tests.support.turns import transcript_of


@pytest.fixture
def download(tmp_path):
    def run(project, *flags):
        out = tmp_path / f"{project}.out"
        assert command("download", "--project", project, "--out", out, *flags)[0] == 0
        return out.read_bytes()

    return run


@pytest.fixture
def labelled(add_run, api, reviewer):
    """A replayed run with a pivot that was edited, and a rating of a reviewer's own recall."""
    run = add_run(transcript_of(*service_steps(), outcome="failure"), replay=True)
    question = {"turn": 11, "intent": "Which port does svc-01x use?"}
    asked = api.post(f"/api/v1/runs/{run.pk}/recalls/", question, format="json").json()
    recall = run.replays.get().events.get(pk=asked["id"])
    save_label(reviewer, Rating(relevance=9, coverage=5, consistency=0), Place.of_event(recall))
    for note in ("First thought.", "Second\u2028thought."):
        save_label(reviewer, Pivot(note=note, evidence_turn=1), Place(run, 11))
    return run


def test_a_project_makes_the_round_trip_with_its_events_and_labels(labelled, ingest, download):
    ingest({"sam.json": logs.sam(), "team.json": logs.who_and_when()}, replay=True)
    written = download("Airline")
    status, report = ingest({"runs.jsonl": written}, into="Copy", replay=True)
    assert (status, report["imported"], report["repaired"]) == (0, 3, [])
    assert download("Copy") == written

    rating, pivot, published = Label.objects.filter(project__name="Copy").order_by("pk")
    assert (rating.event.origin, rating.event.replay.run) == ("asked", rating.run)
    assert (pivot.origin, pivot.credit, pivot.author) == ("person", "reviewer", None)
    assert pivot.versions.get(number=1).body["note"] == "First thought."
    assert published.origin == "import"
    assert Run.objects.get(project__name="Copy", format="sam").replays.filter(origin="recorded")


def test_importing_a_download_into_its_own_project_changes_nothing(labelled, ingest, api):
    address = f"/api/v1/runs/{labelled.pk}/download/"
    written = api.get(address).getvalue()
    assert ingest({"run.jsonl": written})[1]["duplicates"] == 1
    assert api.get(address).getvalue() == written


def test_only_an_owners_file_can_say_that_a_person_made_a_label(labelled, download, reviewer):
    written = download("Airline")
    command("token", "reviewer", "--project", "Copy")
    api_as(reviewer).generic("POST", "/api/v1/runs/?project=Copy", written)
    copies = Label.objects.filter(project__name="Copy")
    assert list(copies.values_list("origin", "credit")) == [("import", "reviewer")] * 2


def test_a_label_that_is_not_valid_is_named_and_costs_nothing_else(ingest):
    labels = [
        {"kind": "pivot", "turn": 1, "credit": "script", "body": body}
        for body in ({"note": 7}, {"note": "Kept."})
    ]
    run = {"cuebook": 1, "messages": [logs.message("assistant", "Hello.")], "labels": labels}
    _, report = ingest({"a.jsonl": json.dumps(run)})
    assert "A label by script was left out" in report["repaired"][0]["reason"]
    assert Label.objects.get().body["note"] == "Kept."


def test_the_example_in_the_docs_is_a_run_with_an_event_and_a_label(ingest):
    [example] = re.findall("```json\n(.*?)```", (CHECKOUT / "docs/formats.md").read_text(), re.S)
    status, report = ingest({"a.json": example})
    assert (status, report["repaired"], Label.objects.get().turn) == (0, [], 2)
    assert Run.objects.get().replays.get(origin="recorded").events.count() == 1


def test_an_atif_archive_imports_as_the_same_runs(labelled, ingest, download):
    ingest({"runs.zip": download("Airline", "--atif")}, into="Copy")
    copy = Project.objects.get(name="Copy").runs.get()
    for field in ("fingerprint", "outcome", "turn_count", "tool_call_count"):
        assert getattr(copy, field) == getattr(labelled, field)


def test_a_download_overwrites_nothing(project, tmp_path):
    (out := tmp_path / "notes").write_text("mine")
    status, report = command("download", "--project", "Airline", "--out", out)
    assert (status, out.read_text(), "exists" in report["error"]) == (1, "mine", True)


def test_a_download_has_its_name_only_once_it_is_whole(add_run, tmp_path, monkeypatch):
    out, named = tmp_path / "runs.jsonl", []
    add_run(failure(1))

    def interrupted(*_):
        yield b"{}\n" * 10_000
        named.append(out.exists())
        raise KeyboardInterrupt

    monkeypatch.setattr(downloads, "json_lines", interrupted)
    with pytest.raises(SystemExit):
        call_command("download", "--project", "Airline", "--out", out)
    assert (named, list(tmp_path.iterdir())) == ([False], [])


@pytest.mark.parametrize("shape", downloads.SHAPES)
def test_a_download_that_broke_off_cannot_pass_for_whole(add_run, api, ingest, shape):
    for task in range(3):
        add_run(failure(task))
    chunks = list(api.get("/api/v1/projects/airline/download/", {"as": shape}))
    name = "runs.zip" if shape == "atif" else "runs.jsonl"
    statuses = [ingest({name: b"".join(chunks[:sent])})[0] for sent in range(1, len(chunks) + 1)]
    assert statuses == [1, 1, 1, 0]


def test_outsiders_can_download_nothing(labelled, member):
    outsider = member("outsider", None)
    for address in (f"runs/{labelled.pk}/download/", "projects/airline/download/"):
        assert signed_in(outsider).get(f"/{address}").status_code == 404
        assert api_as(outsider).get(f"/api/v1/{address}").status_code == 404
    assert signed_in(outsider).get("/projects/airline/outcomes.csv").status_code == 404
