import json

import pytest
from django.core.management import call_command

from annotation.models import Answer, Question
from memory.store.batches import add_to_batch
from studio.jobs.models import Job
from tests.support.diagnoses import booking, prompt_of
from tests.support.model_server import Answer as Reply
from tests.support.model_server import ModelServer
from tests.support.questions import EXPLANATION, QUESTION, answering
from tests.support.request_files import Rounds
from tests.support.studio import api_as, finish_jobs, signed_in
from tests.support.turns import says, transcript_of, user

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def server(settings):
    with ModelServer(then=answering()) as server:
        model = {"url": server.url, "model": "scripted", "context_tokens": 8_000}
        settings.OPERATOR = {"models": {"default": model}}
        yield server


@pytest.fixture
def ask(capsys, server):
    def run(*arguments):
        try:
            call_command("ask", *map(str, arguments), "--project=airline", "--json")
            status = 0
        except SystemExit as stop:
            status = stop.code
        return json.loads(capsys.readouterr().out) | {"status": status}

    return run


def test_a_question_is_saved_once_and_a_new_batch_costs_only_its_own_runs(
    ask, server, add_run, project
):
    first = add_run(booking("1"))
    assert ask(QUESTION, "--estimate")["calls"] == 1
    assert not Question.objects.exists()
    report = ask(QUESTION)
    assert (report["answered"], report["pending"], report["counts"]) == (1, 0, {"yes": 1, "no": 0})
    saved = Answer.objects.get(run=first)
    assert (saved.origin, saved.credit, saved.author) == ("model", "scripted", None)
    assert (saved.explanation, saved.turns) == (EXPLANATION, [1, 3])

    add_to_batch(project, "new", [add_run(booking("2")).pk])
    add_run(booking("3"))
    assert ask(report["question"], "--runs=batch=new")["answered"] == 1
    assert len(server.requests) == 2
    again = ask(QUESTION)
    assert (again["question"], again["answered"]) == (report["question"], 3)
    assert (ask(QUESTION)["answered"], len(server.requests)) == (3, 3)

    reworded = ask("Was the seat wrong?", "--replaces", report["question"], "--limit=1")
    assert (reworded["question"], reworded["version"]) == (report["question"], 2)
    assert reworded["counts"] == {"yes": 1, "no": 0}


def test_choices_and_numbers(ask, server, add_run):
    add_run(booking())
    server.then = answering("AISLE")
    report = ask("Which seat?", "--choice=window", "--choice=aisle")
    assert report["counts"] == {"window": 0, "aisle": 1}
    schema = server.requests[-1]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["answer"]["enum"] == ["window", "aisle"]
    server.then = answering(2.0)
    assert ask("How many bags?", "--number")["counts"] == {"2": 1}
    server.then = answering(None)
    assert ask("What did it cost?", "--number")["counts"] == {"n/a": 1}


@pytest.mark.parametrize(
    "reply",
    [
        answering("perhaps"),
        answering(turns=[40]),
        answering(explanation="See turn 40."),
        answering(explanation=" "),
        Reply('{"explanation": "It', finish_reason="length"),
    ],
)
def test_a_bad_reply_is_a_visible_failure_and_never_an_answer(ask, server, add_run, reply):
    add_run(booking())
    server.then = reply
    report = ask(QUESTION)
    assert report["status"] == 1
    assert "No run could be answered" in report["error"]
    assert not Answer.objects.exists()


def test_all_parts_of_a_long_run_go_out_in_one_file_with_its_grade(
    server, add_run, tmp_path, capsys
):
    add_run(booking(padding=60))
    add_run(
        transcript_of(user("My password is Tiger42!"), says("Trying Tiger42!"), *[says("a")] * 2)
    )
    rounds = Rounds(tmp_path, capsys, "ask", QUESTION, "--project", "airline")
    report = rounds.finish(answering())
    assert (report["answered"], len(rounds.asked), server.requests) == (2, 3, [])
    *parts, short = (prompt_of(request["body"]) for request in rounds.asked[0])
    assert len(parts) > 1
    assert all("The run failed." in part and QUESTION in part for part in parts)
    assert all(f"status{number} " in "".join(parts) for number in range(60))
    assert "Tiger42" not in short
    [whole] = rounds.asked[1]
    assert "A seat changes hands." in prompt_of(whole["body"])


def test_the_page_tries_ten_then_shows_the_cost_of_the_rest(server, add_run, owner, reviewer):
    runs = [add_run(booking(str(task))) for task in range(20)]
    form = {"text": QUESTION, "kind": "yes_no", "model": "default", "act": "try"}
    assert signed_in(reviewer).post("/projects/airline/questions/", form).status_code == 403
    assert not Question.objects.exists()
    browser = signed_in(owner)
    page = browser.post("/projects/airline/questions/?outcome=failure", form).url
    assert browser.post(page, form).status_code == 409
    finish_jobs()
    assert set(Answer.objects.values_list("run", flat=True)) == {run.pk for run in runs[::2]}
    text = browser.get(page).text
    assert "10 of 20 runs answered" in text
    assert "tokens for the other 10 runs" in text

    api, address = api_as(owner), f"/api/v1/questions/{Question.objects.get().pk}/"
    assert api.post(f"{address}estimate/").json()["runs"] == 10
    assert api.post(f"{address}ask/").status_code == 202
    assert api.delete(address).status_code == 409
    finish_jobs()
    assert (Answer.objects.count(), len(server.requests)) == (20, 20)
    assert api.delete(address).status_code == 204
    assert not Answer.objects.exists()
    assert not Job.objects.exclude(link="").exists()
