"""Runs that were stored with another reading of their logs."""

import json
from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from annotation.kinds import NoPivot, Pivot
from annotation.labels.checks import Place
from annotation.labels.quotes import is_in_place, quote_of
from annotation.labels.saving import save_label, undo
from annotation.models import Item, Label, Queue
from annotation.questions.answers import save_own_answer
from annotation.questions.editing import question_of, save_question
from annotation.questions.standing import standing_answers
from memory.formats import read_path
from memory.store.batches import add_to_batch
from memory.store.grades import reasons_of
from memory.store.importing import store_runs
from memory.store.models import Run
from memory.store.outcome_import import set_outcomes
from memory.store.outcomes import set_outcome
from memory.store.turns import load_turn, load_turns
from memory.transcript import Message, split_turns
from studio.deletion.consequences import of_run
from studio.imports.downloads import outcome_table
from tests.support.commands import command
from tests.support.corpus import CORPUS
from tests.support.logs import message, write_files
from tests.support.studio import finish_jobs, signed_in

SAID = [
    message("user", "Find the port."),
    message("assistant", "I will read the settings."),
    message("user", "They say port 8080 is taken."),
    message("assistant", "Then I will use another one."),
    message("user", "Go on."),
    message("assistant", "The port is 8080."),
]
FILES = {"a.jsonl": json.dumps({"task_id": "7", "messages": SAID}) + "\n"}


def with_a_stray_turn(messages):
    return [messages[0], Message("assistant", "A critic: be careful."), *messages[1:]]


def without_the_first_reply(messages):
    return [messages[0], *messages[2:]]


@pytest.fixture
def misread(project, owner, tmp_path):
    """Store the file as a reader with this fault would have."""

    def store(fault, files=FILES, **fields):
        def spoil(found):
            log = found.transcript
            turns = split_turns(fault([m for turn in log.turns for m in turn.messages]))
            return changed(found, transcript=replace(log, turns=turns, **fields))

        results = read_path(write_files(tmp_path / "old", files))
        run = next(iter(list(store_runs(project, map(spoil, results))))).saved.run
        add_to_batch(project, "monday", [run.pk])
        return Run.objects.get(pk=run.pk)

    return store


def reread():
    status, report = command("reread", "--project", "Airline")
    assert status == 0, report
    return report


def test_labels_follow_their_turns_and_quotes_with_their_history(misread, owner):
    run = misread(without_the_first_reply)
    quote = quote_of(load_turn(run, 0), "8080 is taken")
    save_label(owner, Pivot(evidence_turn=1), Place(run, 2))
    save_label(owner, Pivot(evidence_turn=0, quote=quote), Place(run, 2))
    save_label(owner, Pivot(note="earlier"), Place(run, 1))

    report = reread()
    assert (report["imported"], report["runs"], report["reread_count"]) == (0, [run.pk], 1)
    run = Run.objects.get()
    last, earlier = Label.objects.order_by("pk")
    assert (run.turn_count, last.turn, earlier.turn, last.says.evidence_turn) == (3, 3, 2, 1)
    assert is_in_place(last.says.quote, load_turn(run, 1))
    assert run.replays.count() == 1
    assert save_label(owner, Pivot(note="edited"), Place(run, 2)).pk == earlier.pk
    for _ in range(3):
        undo(owner, run)
    assert Label.objects.get(pk=last.pk).says.evidence_turn == 2
    assert reread()["reread"] == []


@pytest.mark.parametrize(("turn", "note"), [(1, ""), (4, "It forgot turn 2.")])
def test_a_label_without_a_sure_place_stays_on_the_old_run(turn, note, misread, owner, reviewer):
    old = misread(with_a_stray_turn)
    set_outcome(old, "failure", owner)
    unsure = save_label(owner, Pivot(note=note), Place(old, turn))
    sure = save_label(reviewer, Pivot(), Place(old, 3))

    new = Run.objects.get(pk=reread()["runs"][0])
    for row in (old, unsure, sure):
        row.refresh_from_db()
    assert [(one.run, one.turn) for one in (unsure, sure)] == [(old, turn), (new, 2)]
    assert (old.turn_count, old.batches.count()) == (4, 0)
    assert f"run {new.pk}" in old.incomplete
    assert (new.outcome, new.outcome_changes.get().user) == ("failure", owner)
    assert (new.task_key, new.batches.get().name) == (old.task_key, "monday")
    assert (reread()["runs"], Run.objects.count()) == ([new.pk], 2)


def test_an_earlier_reading_is_not_counted_or_graded_beside_todays(misread, owner, project):
    old = misread(with_a_stray_turn)
    set_outcome(old, "failure", owner)
    save_label(owner, Pivot(), Place(old, 1))
    [new] = reread()["runs"]

    assert [run.pk for run in project.runs.filter(outcome="failure")] == [new]
    assert [reason.kind for reason in reasons_of(Run.objects.get(pk=old.pk))] == ["not_graded"]
    assert len(outcome_table(project.runs.all()).splitlines()) == 2
    assert set_outcomes(project, owner, "a.csv", b"task_id,outcome\n7,success\n")["changed"] == 1
    reread()
    assert dict(Run.objects.values_list("pk", "outcome")) == {old.pk: "unknown", new: "success"}


def test_a_question_counts_and_asks_about_todays_reading_alone(misread, owner, project, tmp_path):
    old = misread(with_a_stray_turn)
    question = save_question(owner, question_of(owner, project, "Rude?"))
    save_own_answer(owner, question, old, "yes", "")
    [new] = reread()["runs"]
    save_own_answer(owner, question, Run.objects.get(pk=new), "yes", "")

    _, asked = command("ask", "Rude?", "--project", project.slug, "--requests", tmp_path / "r")
    assert (Run.objects.count(), asked["runs"]) == (2, 1)
    assert list(standing_answers(owner, question)) == [new]


def test_deleting_a_run_names_the_earlier_reading_that_holds_its_text(misread, owner, project):
    old = misread(with_a_stray_turn)
    save_own_answer(owner, save_question(owner, question_of(owner, project, "Ok?")), old, "no", "")
    [new] = reread()["runs"]
    assert of_run(Run.objects.get(pk=new)).related_runs == [old]


def test_labels_never_leave_a_run_on_which_a_queue_hides_them(misread, owner, project):
    run = misread(with_a_stray_turn)
    save_label(owner, Pivot(), Place(run, 1))
    Item.objects.create(queue=Queue.objects.create(project=project, name="q"), run=run)
    assert "open queue" in reread()["outdated"][0]["reason"]
    assert Run.objects.get().turn_count == 4


def test_importing_again_mends_a_run_that_nobody_has_worked_on(misread, ingest):
    run = misread(without_the_first_reply)
    _, report = ingest(FILES)
    assert (report["runs"], report["reread_count"], Run.objects.get().turn_count) == (
        [run.pk],
        1,
        3,
    )


def test_importing_again_leads_to_reading_a_labelled_run_again(misread, ingest, owner, project):
    save_label(owner, NoPivot(), Place(misread(without_the_first_reply)))
    assert (ingest(FILES)[1]["outdated_count"], Run.objects.get().turn_count) == (1, 2)
    client, job = signed_in(owner), project.jobs.get()
    assert "Read them again" in client.get(f"/imports/{job.pk}/").text
    answer = client.post("/projects/airline/reread/", {"import": job.pk})
    finish_jobs()
    assert "1 label carried over" in client.get(answer.url).text
    assert Run.objects.get().turn_count == 3


def test_the_same_text_gets_its_marks_and_its_grade(misread):
    graded = {"a.json": {"task_id": "7", "reward": 0, "messages": SAID}}
    run = misread(
        lambda said: [replace(m, is_error=True) for m in said],
        graded,
        outcome="unknown",
        reward=None,
        scores={},
    )
    reread()
    assert not any(turn.has_error for turn in load_turns(run))
    assert (Run.objects.get().outcome, Run.objects.get().error_count) == ("failure", 0)


def test_an_original_does_not_undo_a_later_correction(ingest, owner):
    for reward in (0, 1):
        ingest({"a.json": {"task_id": "7", "attempt": "1", "reward": reward, "messages": SAID}})
    reread()
    assert Run.objects.get().outcome == "success"


@pytest.mark.corpus
def test_reading_again_what_was_read_today_changes_nothing(owner):
    folders = [CORPUS / name for name in ("atif", "claude-code", "openhands", "inspect")]
    given = [*folders, CORPUS.parent / "graded/terminal-bench"]
    command("ingest", *given, "--project", "Airline", "--no-replay")
    stored = Run.objects.order_by("pk").values_list(
        "fingerprint", "task_id", "outcome", "incomplete"
    )
    before = list(stored)
    _, report = command("reread", "--project", "Airline", "--no-replay")
    assert (report["reread"], report["imported"], list(stored.all())) == ([], 0, before)
