import json

import pytest
from django.core.management import call_command
from django.urls import reverse

from annotation.kinds import Action, Pivot
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label
from annotation.models import Label, PivotTest
from annotation.pivot_tests.pivots import pivots_to_test
from studio.deletion.deleting import delete_run
from tests.support.model_server import Answer, ModelServer
from tests.support.pivot_tests import (
    LOOKS_UP,
    REMINDER,
    RIGHT,
    WRONG,
    acting,
    is_for_judge,
    is_reminded,
    mark,
    wrong_seat,
)
from tests.support.request_files import Rounds, read_lines
from tests.support.reviewing import queue_of
from tests.support.studio import api_as, finish_jobs, signed_in

CUT_OFF = Answer("I will", finish_reason="length")


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("CUEBOOK_MODEL_URL", server.url)
        monkeypatch.setenv("CUEBOOK_MODEL", "scripted")
        yield server


@pytest.fixture
def run(transactional_db, add_run, owner):
    run = add_run(wrong_seat())
    mark(owner, run, category="requirement")
    return run


@pytest.fixture
def command(project, capsys):
    def test_pivots(*options):
        call_command("test_pivots", "--project", project.slug, "--json", *map(str, options))
        return json.loads(capsys.readouterr().out)["tests"]

    return test_pivots


def counts(test, way):
    return [test[f"{verdict}_{way}"] for verdict in ("right", "wrong", "unscored", "failed")]


def test_counts_match_the_servers_and_the_prompts_differ_by_the_reminder_alone(
    run, server, command
):
    server.then = acting([RIGHT, *[WRONG] * 4, LOOKS_UP], [*[RIGHT] * 4, WRONG, Answer("Sure?")])
    (test,) = command("--samples", 6)
    assert (test["run"], test["turn"], test["samples"]) == (run.pk, 3, 6)
    assert (counts(test, "with"), counts(test, "without")) == ([4, 1, 1, 0], [1, 4, 1, 0])
    assert test["helped"]
    assert test["varies"]

    told = [request for request in server.requests if is_reminded(request)]
    untold = [request for request in server.requests if not is_reminded(request)]
    assert (len(told), len(untold)) == (6, 6)
    *earlier, last = told[0]["messages"]
    assert earlier == untold[0]["messages"][:-1]
    assert (last["role"], untold[0]["messages"][-1]["content"]) == ("tool", "Two are free.")
    assert last["content"].startswith("Two are free.")
    assert REMINDER in last["content"]
    assert [tool["function"]["name"] for tool in told[0]["tools"]] == ["change_seat", "get_seats"]
    for hindsight in ("KEY12", "C12", "MOVED"):
        assert hindsight not in json.dumps(server.requests)

    assert command("--samples", 6) == [test]
    assert len(server.requests) == 12


def test_by_files_a_judge_reads_what_is_open_and_a_cut_off_sample_is_not_wrong(
    run, project, tmp_path, capsys
):
    options = ("--project", project.slug, "--samples", 4, "--model", "agent", "--judge")
    rounds = Rounds(tmp_path, capsys, "test_pivots", *options)
    window = Answer("I will take the window.")
    answer = acting(
        [WRONG, Answer("The aisle?"), LOOKS_UP, CUT_OFF], [window, window, RIGHT, WRONG]
    )
    (test,) = rounds.finish(answer)["tests"]
    assert (counts(test, "with"), counts(test, "without")) == ([3, 1, 0, 0], [0, 2, 1, 1])
    assert list(map(len, rounds.asked)) == [8, 3, 0]
    for request in rounds.asked[1]:
        assert is_for_judge(request["body"])
        assert "KEY12" in str(request)
        assert REMINDER not in str(request)


def test_a_pivot_with_no_call_to_compare_is_judged_unasked(
    transactional_db, add_run, owner, server, command
):
    mark(owner, add_run(wrong_seat(expected=())))
    server.then = acting([WRONG], [Answer("No window is free, so I leave it.")])
    (test,) = command("--samples", 2)
    assert (counts(test, "with"), counts(test, "without")) == ([2, 0, 0, 0], [0, 2, 0, 0])
    assert sum(map(is_for_judge, server.requests)) == 1


def test_a_test_is_stale_while_its_reminder_or_right_action_differs(
    run, owner, project, server, command
):
    def holding_and_stale():
        (pivot,) = pivots_to_test(owner, project.runs.all())
        return len(pivot.tests), len(pivot.stale)

    server.then = acting([WRONG], [RIGHT])
    command("--samples", 1)
    mark(owner, run, reminder="Something else.")
    assert holding_and_stale() == (0, 1)
    assert "stale" in signed_in(owner).get(reverse("run", args=[run.pk])).text
    mark(owner, run, note="Only a judge would read this.")
    assert holding_and_stale() == (1, 0)
    save_label(owner, Action(tool="change_seat", arguments='{"seat": "F12"}'), Place(run, 3))
    assert holding_and_stale() == (0, 1)

    (test,) = command("--samples", 1)
    assert (test["right_with"], test["wrong_with"]) == (0, 1)
    assert (holding_and_stale(), PivotTest.objects.count(), len(server.requests)) == ((1, 0), 1, 2)


def test_a_drafts_test_is_totalled_apart_until_a_person_says_the_same(
    transactional_db, add_run, owner, project, server, command
):
    run, page = add_run(wrong_seat()), reverse("memory-problem", args=[project.slug])
    save_credited_label(Pivot(reminder=REMINDER), Place(run, 3), "model", "drafter")
    server.then = acting([WRONG], [RIGHT])
    command("--samples", 2)
    (table,) = signed_in(owner).get(page).context["totals"]
    assert table.are_drafts
    mark(owner, run)
    (table,) = signed_in(owner).get(page).context["totals"]
    (total,) = table.causes
    assert (table.are_drafts, total.helped) == (False, 1)
    assert total.title == "Called change_seat with wrong arguments"
    assert (total.without_reminder.mean, total.with_reminder.mean) == (0, 1)


def test_enough_reminders_that_help_change_the_answer_on_memory(
    transactional_db, add_run, owner, project, server, command
):
    page = reverse("memory-problem", args=[project.slug])
    for task in "12345":
        mark(owner, add_run(wrong_seat(task)))
    assert signed_in(owner).get(page).context["answer"].verdict == "no"
    server.then = acting([WRONG], [RIGHT])
    command("--samples", 1)
    answer = signed_in(owner).get(page).context["answer"]
    assert answer.verdict == "partly"
    assert "helped at 5 of 5" in answer.reason


def test_the_page_and_the_api_start_tests_that_blindness_hides_and_deletion_removes(
    run, add_run, owner, reviewer, project, server
):
    server.then = acting([WRONG], [RIGHT, Answer("<b>Sure?</b>")])
    page, client = reverse("run-pivot-tests", args=[run.pk]), signed_in(owner)
    assert "Test the pivot" in client.get(reverse("run", args=[run.pk])).text
    assert client.get(reverse("pivot-branches", args=[run.pk])).url == page
    for _ in range(2):
        client.post(page, {"model": "default", "samples": 2})
    assert [job.state for job in finish_jobs()] == ["done"]
    assert "&lt;b&gt;Sure?" in client.get(page).text
    assert "0% to 84%" in client.get(reverse("run", args=[run.pk])).text

    other, route = add_run(wrong_seat("2")), f"/api/v1/projects/{project.slug}/pivot-tests/"
    mark(owner, other)
    assert api_as(owner).post(route, {"samples": 0}, format="json").status_code == 400
    assert api_as(owner).post(route, {"samples": 2}, format="json").status_code == 202
    assert [job.result["tested"] for job in finish_jobs()] == [1]
    (test,) = api_as(reviewer).get(f"/api/v1/runs/{run.pk}/pivot-tests/").json()["results"]
    verdicts = sorted(action["verdict"] for action in test["actions"])
    assert verdicts == ["right", "unscored", "wrong", "wrong"]

    queue_of(owner, [run], reviews=3, reviewers=[reviewer])
    assert [test["run"] for test in api_as(reviewer).get(route).json()["results"]] == [other.pk]
    assert REMINDER not in signed_in(reviewer).get(page).text

    delete_run(owner, run)
    assert [test.run_id for test in PivotTest.objects.all()] == [other.pk]


def test_recipes_keep_what_helped_or_varies_and_pair_samples_that_had_no_reminder(
    run, add_run, owner, project, server, command, tmp_path, capsys
):
    def rows(*options):
        out = ("--out", tmp_path / "out", "--validation-share", 0)
        call_command("export", "--project", project.slug, *map(str, (*out, *options)))
        capsys.readouterr()
        return read_lines(tmp_path / "out" / "train.jsonl")

    def reminded_in(*options):
        found = rows("--kind", "sft", "--keep-ungrounded", *options)
        return [row["run"] for row in found if row["call"] == "reminder"]

    server.then = acting([WRONG], [RIGHT])
    command("--samples", 3)
    mark(owner, varying := add_run(wrong_seat("2")))
    server.then = acting([RIGHT, WRONG, LOOKS_UP], [WRONG])
    command("--samples", 3)
    mark(owner, untested := add_run(wrong_seat("3")))

    assert reminded_in() == [run.pk, varying.pk, untested.pk]
    assert reminded_in("--helped-only") == [run.pk]
    assert reminded_in("--varying-only") == [varying.pk]
    Label.objects.filter(run=varying).update(drafted_by="critic")
    (pair,) = rows("--kind", "dpo", "--rows", "sampled-actions")
    assert (pair["drafted_by"], pair["accepted_by"]) == ("critic", owner.username)
    seats = [
        pair[side][0]["tool_calls"][0]["function"]["arguments"] for side in ("chosen", "rejected")
    ]
    assert (pair["run"], seats) == (varying.pk, [{"seat": "KEY12"}, {"seat": "C12"}])
    assert pair["prompt"][-1]["content"] == "Two are free."
