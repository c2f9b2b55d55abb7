import json

import pytest
from django.core.management import call_command
from django.urls import reverse
from msgspec.structs import replace

from annotation.kinds import Pivot
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label
from annotation.models import Label
from annotation.suggestions.judge import judge
from annotation.suggestions.project import suggestions_for
from memory.llm.client import ChatClient, ModelError, prompt_tokens
from tests.support.model_server import ModelServer, error
from tests.support.studio import finish_jobs, signed_in
from tests.support.turns import calls, transcript_of, user


def verdict(turn, evidence=None):
    return json.dumps({"reason": "It takes the aisle.", "turn": turn, "evidence": evidence})


def booking(task="1", padding=0, **fields):
    steps = [calls("get_seats", "A12, C12"), calls("add_bag"), calls("change_seat", seat="C12")]
    steps += [calls("get_status", f"{number} words " * 50) for number in range(padding)]
    return transcript_of(user(f"Task {task}."), *steps, task_id=task, **fields)


@pytest.fixture
def server(monkeypatch):
    with ModelServer(then=verdict(3, evidence=1)) as server:
        monkeypatch.setenv("CUEBOOK_MODEL_URL", server.url)
        monkeypatch.setenv("CUEBOOK_MODEL", "scripted")
        yield server


def ask(person, project, **fields):
    url = reverse("suggestions", args=[project.slug])
    return signed_in(person).post(url, {"model": "default", **fields})


@pytest.mark.parametrize("reply", ["Turn 3, I think.", verdict(0), verdict(4), '{"turn": 3}'])
def test_a_reply_that_names_no_turn_of_an_agent_is_an_error(server, reply):
    server.script(reply)
    with pytest.raises(ModelError):
        judge(ChatClient(server.spec()), booking().turns)


def test_the_model_is_sent_nothing_that_the_agent_went_on_without(server):
    undone = [replace(message, unseen="rewound") for message in calls("UNDONE", "UNDONE")]
    run = transcript_of(user("Book."), undone, calls("add_bag"), calls("change_seat"))
    judge(ChatClient(server.spec()), run.turns)
    assert "UNDONE" not in str(server.requests[0]["messages"])


def test_a_run_far_beyond_the_models_context_is_cut_to_fit(server):
    turn, pivot = judge(ChatClient(server.spec(context_tokens=4_000)), booking(padding=500).turns)
    messages = server.requests[0]["messages"]
    assert (turn, pivot.evidence_turn) == (3, 1)
    assert prompt_tokens(messages) < 3_000
    assert "change_seat" in messages[1]["content"]


@pytest.mark.django_db(transaction=True)
def test_a_models_choice_becomes_a_model_label_and_the_first_suggestion(
    server, owner, project, add_run
):
    run = add_run(booking(answer_key={"answer": "SECRET"}))
    add_run(booking("2", outcome="success"))
    save_credited_label(Pivot(note="SECRET"), Place(run, 1), "import", "A published team")
    assert ask(owner, project).status_code == 302
    [job] = finish_jobs()

    assert job.result["judged"] == len(server.requests) == 1
    assert "SECRET" not in json.dumps(server.requests)
    assert Label.objects.get(origin="model", credit="scripted").turn == 3
    best = suggestions_for(owner, run)[0]
    assert (best.turn, best.evidence) == (3, (1,))
    assert "It takes the aisle." in best.reason
    assert "has yet to judge" in ask(owner, project).text


@pytest.mark.django_db(transaction=True)
def test_the_command_reports_runs_left_unjudged_and_then_asks_only_for_those(
    server, project, add_run, capsys
):
    add_run(booking("1"))
    add_run(booking("2"))
    server.script("I cannot tell.")
    with pytest.raises(SystemExit):
        call_command("judge", "--project", project.slug, "--json")
    assert json.loads(capsys.readouterr().out)["unjudged"] == 1
    call_command("judge", "--project", project.slug, "--json")
    assert json.loads(capsys.readouterr().out)["judged"] == 1
    assert len(server.requests) == 3


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("cap", "message"), [(10, "cap of 10 tokens"), ("", "answered 401")])
def test_a_cap_or_a_wrong_key_stops_the_job_and_the_page_says_why(
    server, owner, project, add_run, cap, message
):
    add_run(booking())
    server.script(error(401))
    page = ask(owner, project, cap=cap).url
    finish_jobs()
    assert message in signed_in(owner).get(page).text
    assert not Label.objects.exists()


def test_only_an_owner_can_spend_tokens_on_judging(server, reviewer, project, add_run):
    add_run(booking())
    assert ask(reviewer, project).status_code == 403
    assert finish_jobs() == []
