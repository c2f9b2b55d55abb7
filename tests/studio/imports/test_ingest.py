import json

import pytest

from annotation.models import Label
from memory.formats.unknown import IF_ONE, NOTHING_FOUND
from memory.store import importing
from memory.store.models import Replay, Run, SourceFile
from memory.store.originals import read_original
from tests.support import logs
from tests.support.commands import command
from tests.support.corpus import CORPUS
from tests.support.logs import json_lines, write_files
from tests.support.memory_model import memory_model
from tests.support.model_server import ModelServer
from tests.support.studio import signed_in


def chat(task, length=None, **more):
    return {"task_id": task, "messages": logs.chat()[:length], **more}


def test_runs_are_imported_and_replayed_once(ingest):
    files = {"a.jsonl": json_lines([chat("a", reward=1), chat("b")]), "notes.md": "# Notes"}
    status, first = ingest(files, replay=True)
    assert (status, first["imported"], first["duplicates"], first["rejected"]) == (0, 2, 0, [])
    assert first["runs"] == [run.pk for run in Run.objects.order_by("pk")]
    assert first["outcomes"] == {"success": 1, "unknown": 1}
    assert first["skipped"] == [{"file": "notes.md", "reason": "not JSON"}]

    status, second = ingest(files, replay=True)
    assert (status, second["imported"], second["duplicates"]) == (0, 0, 2)
    assert second["runs"] == first["runs"]
    assert (Replay.objects.count(), SourceFile.objects.count()) == (2, 1)


def test_no_replay_leaves_the_runs_for_a_later_import_to_replay(ingest):
    ingest({"a.json": chat("a")})
    assert not Replay.objects.exists()
    ingest({"a.json": chat("a")}, replay=True)
    assert Replay.objects.count() == 1


@pytest.mark.parametrize("chunk", [1, 100])
def test_one_file_may_repeat_and_continue_the_sessions_that_it_names(chunk, ingest, monkeypatch):
    monkeypatch.setattr(importing, "CHUNK_RUNS", chunk)
    lines = [chat("a", 3), chat("b"), chat("a", 3), chat("a"), chat("a", 3), chat("a")]
    named = [line | {"session_id": "s"} for line in lines]
    _, report = ingest({"a.jsonl": json_lines(named)})
    assert [report[key] for key in ("imported", "extended", "duplicates")] == [2, 1, 3]
    assert list(Run.objects.values_list("turn_count", flat=True)) == [3, 3]


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"a.json": ""}, "the file is empty."),
        ({"a.json": {"theme": "dark"}}, f"{NOTHING_FOUND}. {IF_ONE}"),
    ],
)
def test_finding_no_run_is_a_failure_with_a_reason(files, why, ingest):
    status, report = ingest(files)
    [note] = report["rejected"] + report["skipped"]
    assert (status, report["runs"], note["file"], note["reason"]) == (1, [], "a.json", why)


@pytest.mark.once
def test_the_command_keeps_its_streams_and_exit_statuses_apart(cuebook, tmp_path):
    write_files(tmp_path, {"a.jsonl": json_lines([chat("a"), chat("b")])[:-30]})
    paths = tmp_path / "a.jsonl", tmp_path / "missing"
    done = cuebook.run("ingest", *paths, "--project", "p", "--json")
    assert (done.returncode, json.loads(done.stdout)["imported"]) == (1, 1)
    assert "a.jsonl, line 2: the JSON ends early." in done.stderr
    assert "missing: there is no such file or folder." in done.stderr
    assert "100%" in done.stderr
    assert cuebook.run("ingest", *paths).returncode == 2


def test_every_file_that_a_run_came_from_is_kept_as_it_was(ingest, owner, reviewer):
    opening = logs.atif() | {"continued_trajectory_ref": "b.json"}
    rest = logs.atif() | {"steps": [{"source": "agent", "message": "More."}]}
    files = {"a.json": b"\xef\xbb\xbf" + json.dumps(opening).encode(), "b.json": json.dumps(rest)}
    [run_id] = ingest(files)[1]["runs"]

    address = f"/runs/{run_id}/original/"
    sent = signed_in(owner).get(address)
    assert (sent.getvalue(), int(sent["Content-Length"])) == (files["a.json"], len(files["a.json"]))
    assert signed_in(reviewer).get(address).status_code == 403
    part = SourceFile.objects.get(also_holds=run_id)
    assert b"".join(read_original(part)).decode() == files["b.json"]


def test_a_published_label_keeps_its_credit_and_is_imported_once(ingest):
    for name in ("1.json", "copy.json"):
        ingest({name: logs.who_and_when()})
    label = Label.objects.get()
    assert (label.kind, label.turn, label.origin, label.author) == ("pivot", 2, "import", None)
    assert label.credit.startswith("Who&When (Zhang")
    assert "Wrong file." in label.body["note"]


def test_answer_keys_and_published_labels_reach_no_prompt(transactional_db, ingest, settings):
    secret = "zanzibar"
    inspect, tau2 = logs.inspect(), logs.tau2()
    inspect["samples"][0]["target"] = secret
    tau2["tasks"][0]["evaluation_criteria"] = secret
    runs = [
        chat("a", ground_truth=secret),
        {"task_id": 1, "reward": 0, "traj": logs.chat(), "info": {"task": {"outputs": [secret]}}},
        logs.who_and_when() | {"ground_truth": secret, "mistake_reason": secret},
        logs.sam() | {"answer": secret},
        inspect,
        tau2,
    ]
    ingest({"runs.jsonl": json_lines(runs)})
    kept = [secret in str(run.details.values.answer_key) for run in Run.objects.all()]
    assert kept == [True] * len(runs)

    with ModelServer(then=memory_model()) as server:
        settings.OPERATOR = {"models": {"default": {"url": server.url, "model": "scripted"}}}
        _, report = command("replay", "--project", "Airline", "--engine", "model")
    prompts = json.dumps(server.requests)
    assert report["replayed"] == len(runs)
    assert logs.FOUND in prompts
    assert secret not in prompts


@pytest.mark.corpus
def test_the_corpus_is_stored_whole_and_a_second_import_adds_nothing(db):
    arguments = "ingest", CORPUS, "--project", "corpus", "--no-replay"
    status, first = command(*arguments)
    assert (status, first["rejected"], first["imported"]) == (0, [], Run.objects.count())
    tau = Run.objects.filter(source_name__startswith="tau-bench/")
    assert (tau.count(), tau.filter(outcome="failure").count()) == (200, 116)
    assert sum(run.tool_call_count for run in tau) == 1164
    assert not Run.objects.exclude(parent_source_id="").filter(parent=None).exists()

    stored = [model.objects.count() for model in (Run, Label, SourceFile, Replay)]
    status, second = command(*arguments)
    assert status == 0, second
    assert (second["imported"], second["extended"], second["runs"]) == (0, 0, first["runs"])
    assert [model.objects.count() for model in (Run, Label, SourceFile, Replay)] == stored


@pytest.mark.corpus
@pytest.mark.once
def test_the_command_says_how_the_runs_fail(cuebook, tmp_path):
    runs = json.loads((CORPUS / "tau-bench" / "gpt-4o-airline.json").read_text())
    write_files(tmp_path, {"first.json": json.dumps(runs[:1])})
    printed = cuebook.run("ingest", tmp_path / "first.json", "--project", "p", "--no-replay").stdout
    assert "How the runs of p fail:\n  book_reservation" in printed
