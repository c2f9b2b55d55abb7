"""Which logs are one run, and what importing one again may change."""

import base64
import json

import pytest
from django.core.files.storage import default_storage
from msgspec.structs import replace

from annotation.kinds import CueVerdict, Pivot
from annotation.labels.checks import Place
from annotation.labels.saving import save_label
from annotation.models import Label
from memory.formats.messages.images import image_of
from memory.store import identity, importing
from memory.store.models import Fingerprint, Replay, Run, SourceFile, StoredEvent
from memory.store.outcomes import set_outcome
from memory.store.saving import save_run
from memory.store.turns import load_turns
from memory.transcript import Message, Turn
from studio.deletion.deleting import delete_run
from tests.support.bookings import booking_steps, chat_record
from tests.support.commands import command
from tests.support.corpus import CORPUS
from tests.support.logs import json_lines, message
from tests.support.studio import api_as
from tests.support.turns import says, transcript_of, user

PNG = b"\x89PNG\r\n\x1a\n"


def row(length=2, **fields):
    said = ("Which berth?", "Which ferry?", "The Larkspur.", "Berth 14.", "Thanks.", "Welcome.")
    roles = ("user", "assistant")
    return {"messages": [message(roles[n % 2], said[n]) for n in range(length)], **fields}


def file(*rows):
    return {"runs.jsonl": json_lines(rows)}


def counts(result):
    return tuple(result[1][key] for key in ("imported", "extended", "duplicates"))


def pictured(content):
    url = f"data:image/png;base64,{base64.b64encode(PNG + content * 20).decode()}"
    asked = [{"type": "text", "text": "A cat?"}, {"type": "image_url", "image_url": {"url": url}}]
    return {"messages": [message("user", asked), message("assistant", "Yes.")]}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (row(task_id="t", model="small"), row(task_id="t", model="large")),
        (row(task_id="t", model="small"), row(4, task_id="t", model="large")),
        (row(agent="scout"), row(agent="pilot")),
        (row(agent_version="1.0"), row(agent_version="1.1")),
        (row(berth_id=0), row(berth_id=1)),
        (row(task_id="t", attempt=0, reward=0), row(4, task_id="t", attempt=0, reward=1)),
        (row(4, id="t", reward=1), row(id="t", reward=0)),
        (pictured(b"cat"), pictured(b"dog")),
    ],
    ids=["model", "model and length", "agent", "version", "id", "start", "cut short", "image"],
)
def test_runs_that_differ_stay_apart_and_each_is_known_again(one, other, ingest):
    first, second = ingest(file(one)), ingest(file(other))

    assert counts(second) == (1, 0, 0)
    assert ingest(file(other, one))[1]["runs"] == second[1]["runs"] + first[1]["runs"]


@pytest.mark.parametrize("chunk", [1, 100])
def test_whole_rows_of_one_file_are_never_one_run(chunk, ingest, monkeypatch):
    monkeypatch.setattr(importing, "CHUNK_RUNS", chunk)
    rows = [row(), row(4), row(), row(reward=1), row(reward=1), row(reward=0), row(6), row(3)]

    assert counts(ingest(file(*rows))) == (8, 0, 0)
    again = ingest(file(*reversed(rows)))
    assert (counts(again), len(again[1]["runs"]), again[1]["corrected"]) == ((0, 0, 8), 8, [])
    assert counts(ingest(file(*rows, row(reward=1)))) == (1, 0, 8)


def test_two_trials_that_crashed_alike_are_two_runs(project):
    crashed = transcript_of(user("Fix it"), task_id="git", ids_from_outside=True)
    saved = [save_run(project, replace(crashed, attempt=name)) for name in ("a", "b", "a")]
    assert [one.status for one in saved] == ["imported", "imported", "duplicate"]


@pytest.mark.parametrize("ids", [{"session_id": "s"}, {"task_id": "t", "attempt": 1}, {}])
def test_an_older_snapshot_is_a_duplicate_though_it_was_never_imported(ids, ingest):
    ingest(file(row(6, **ids)))

    assert counts(ingest(file(row(3, **ids)))) == (0, 0, 1)
    assert Run.objects.get().message_count == 6
    assert counts(ingest(file({"messages": [*row(2)["messages"], message("user", "No.")]} | ids)))[
        0
    ]


def test_a_growing_session_keeps_one_original_and_one_replay(ingest, owner):
    kept = []
    for length in range(2, 7):
        ingest(file(row(length, session_id="s")), replay=True)
        kept.append(Run.objects.get().source_file.stored_as)

    run, original = Run.objects.get(), SourceFile.objects.get()
    assert (run.source_file, original.size) == (original, len(json_lines([row(6, session_id="s")])))
    assert list(filter(default_storage.exists, kept)) == [original.stored_as]
    assert len(Replay.objects.get().context_sizes) > run.turn_count
    delete_run(owner, run)
    assert not SourceFile.objects.exists()


def test_growing_loses_no_other_runs_original_and_no_labelled_replay(ingest, owner):
    whole = chat_record(booking_steps()) | {"session_id": "s"}
    begun = whole | {"messages": whole["messages"][:-2]}
    ingest(file(begun, row(2, session_id="other")), replay=True)
    page = StoredEvent.objects.filter(kind="page").first()
    save_label(owner, CueVerdict(verdict="good"), Place.of_event(page))

    assert counts(ingest(file(whole | {"padding": "x" * 500}), replay=True)) == (0, 1, 0)
    assert SourceFile.objects.count() == page.replay.run.replays.count() == 2


def test_a_session_that_a_person_judged_still_grows(ingest, owner):
    ingest(file(row(session_id="s")))
    set_outcome(Run.objects.get(), "failure", owner)
    assert counts(ingest(file(row(4, session_id="s")))) == (0, 1, 0)


def test_a_finished_file_completes_its_half_written_run(ingest):
    rows = [{"type": m["role"], "sessionId": "s", "message": m} for m in row()["messages"]]
    finished = json_lines([*rows, {"type": "system", "subtype": "turn_duration", "sessionId": "s"}])
    ingest({"s.jsonl": finished[:-20]})
    assert Run.objects.get().incomplete

    assert ingest({"s.jsonl": finished})[1]["updated"] == 1
    assert ingest({"s.jsonl": finished[:-20]})[1]["updated"] == 0
    assert (Run.objects.get().incomplete, SourceFile.objects.get().size) == ("", len(finished))


def test_a_rewind_marks_turns_that_were_stored_before_it(project):
    before = transcript_of(user("Go"), says("Wrong"), user("No"), says("Again"), source_id="s")
    undone = Turn(1, tuple(replace(m, unseen="rewound") for m in before.turns[1].messages))
    turns = (before.turns[0], undone, before.turns[2], Turn(3, (Message("assistant", "Right"),)))
    run = save_run(project, before).run

    for stage in (turns[:3], turns):
        assert save_run(project, replace(before, turns=stage)).run == run
        assert tuple(load_turns(run)) == stage


def test_a_corrected_grade_is_taken_and_reported_unless_a_person_decided(ingest, owner):
    ingest(file(row(task_id="t", reward=1)))
    _, report = ingest(file(row(task_id="t", reward=0)))
    run = Run.objects.get()

    assert "now failed" in report["corrected"][0]["reason"]
    assert list(run.outcome_changes.values_list("before", "after")) == [("success", "failure")]
    set_outcome(run, "unknown", owner)
    _, report = ingest(file(row(task_id="t", reward=1)))
    assert (report["corrected"], report["overruled_count"]) == ([], 1)
    assert Run.objects.get().outcome == "unknown"


def labelled(turn, note):
    label = {"kind": "pivot", "body": {"note": note}, "credit": "owner", "turn": turn}
    return file({"cuebook": 1, "labels": [label], **row(6)})


def test_a_corrected_label_is_taken_and_a_moved_pivot_leaves_one(ingest):
    ingest(labelled(1, "early"))

    assert ingest(labelled(1, "too early"))[1]["corrected_count"] == 1
    assert "from turn 1 to turn 2" in ingest(labelled(2, "here"))[1]["corrected"][0]["reason"]
    assert ingest(labelled(2, "here"))[1]["corrected"] == []
    first, second = Label.objects.order_by("turn")
    assert (first.body, first.version, second.body["note"]) == (None, 3, "here")


def test_a_file_never_changes_what_a_person_said_here(ingest, owner):
    ingest(file(row(6)))
    save_label(owner, Pivot(note="mine"), Place(Run.objects.get(), 1))

    assert ingest(labelled(1, "theirs"))[1]["overruled_count"] == 1
    ingest(labelled(2, "elsewhere"))
    assert Label.objects.get(turn=1).body["note"] == "mine"


def test_a_download_keeps_keys_history_scores_and_batches(ingest, api, owner, reviewer):
    ingest(file(row(task_id="t", reward=1)))
    run = Run.objects.get()
    Run.objects.update(task_key="from-its-request")
    old = api.get("/api/v1/projects/airline/download/").getvalue().decode()
    set_outcome(run, "failure", owner)
    written = api.get("/api/v1/projects/airline/download/").getvalue().decode()

    copy = Run.objects.get(pk=ingest({"copy.jsonl": written}, into="Copy")[1]["runs"][0])
    assert (copy.task_key, copy.scores) == ("from-its-request", run.scores)
    assert [batch.name for batch in copy.batches.all()] == ["given-0"]
    assert [(c.before, c.after, c.by) for c in copy.outcome_changes.all()] == [
        ("success", "failure", "owner")
    ]
    assert ingest(file(row(task_id="t", reward=1)), into="Copy")[1]["overruled_count"] == 1
    assert ingest({"old.jsonl": old})[1]["overruled_count"] == 0

    forged = json.dumps(json.loads(written) | {"attempt": "9"})
    answer = api_as(reviewer).post(
        "/api/v1/runs/?project=airline", forged, content_type="text/plain"
    )
    assert Run.objects.get(pk=answer.json()["runs"][0]).outcome_changes.get().by == ""


def test_a_run_stored_before_images_were_kept_takes_the_first_that_fits(project):
    plain = transcript_of(user("[image: image/png]"), says("A cat."))
    run = save_run(project, plain).run

    def showing(digit):
        asked = replace(plain.turns[0].messages[0], images=(image_of(PNG + digit.encode()),))
        return replace(plain, turns=(Turn(0, (asked,)), plain.turns[1]))

    assert [save_run(project, showing(digit)).run == run for digit in "121"] == [True, False, True]


def test_a_file_that_an_earlier_reader_read_otherwise_is_still_a_duplicate(ingest):
    rows = file(row(task_id="a", reward=0), row(task_id="b", reward=1))
    runs = ingest(rows)[1]["runs"]
    Run.objects.update(fingerprint="as it was read")
    Fingerprint.objects.update(digest="as it was read")

    _, report = ingest(rows)
    assert (report["duplicates"], report["runs"], len(report["reread"])) == (2, runs, 2)


def test_fingerprints_are_those_that_earlier_releases_stored():
    log = transcript_of(user("Go"), says("Done"), task_id="1", model="m")
    assert identity.fingerprints(log)[-1] == "7623c90aaa1bd0f81b5f7eb7dc86580e"


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("names", "outcomes"),
    [
        ("model-a.jsonl model-b.jsonl", "fffsssss"),
        ("two-models-one-opening.jsonl", "fs"),
        ("rollouts-prefix.jsonl", "fs"),
        ("rollouts-same-text.jsonl", "fs"),
        ("ungraded-prefix.json", "uu"),
        ("graded-v1.jsonl graded-v2.jsonl", "f"),
        ("half-written.jsonl finished.jsonl", "u"),
    ],
)
def test_the_shared_cases(names, outcomes, project):
    for name in names.split() * 2:
        command("ingest", CORPUS.parent / "cases/grades" / name, "--project", "Airline")

    assert "".join(sorted(run.outcome[0] for run in Run.objects.all())) == outcomes
    assert not Run.objects.exclude(incomplete="").exists()
