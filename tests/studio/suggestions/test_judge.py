import json
from contextlib import suppress

import pytest
from django.core.management import call_command
from django.urls import reverse

from annotation.kinds import Pivot
from annotation.labels.categories import set_guidelines
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label
from annotation.models import Label
from memory.llm.client import prompt_tokens
from studio.jobs.queue import create_job, start
from studio.llm import specs
from tests.support.diagnoses import (
    CAUSE,
    REMINDER,
    booking,
    diagnosing,
    is_for_reminder,
    prompt_of,
)
from tests.support.model_server import ModelServer, error
from tests.support.request_files import Rounds
from tests.support.studio import finish_jobs, signed_in

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def server(monkeypatch):
    with ModelServer(then=diagnosing()) as server:
        monkeypatch.setenv("CUEBOOK_MODEL_URL", server.url)
        monkeypatch.setenv("CUEBOOK_MODEL", "scripted")
        yield server


@pytest.fixture
def rounds(tmp_path, capsys, project):
    return Rounds(tmp_path, capsys, "judge", "--project", project.slug)


def press(person, project, query="", **fields):
    url = reverse("suggestions", args=[project.slug])
    return signed_in(person).post(f"{url}?{query}", {"model": "default", **fields})


def judge(project, capsys, *options):
    with suppress(SystemExit):
        call_command("judge", "--project", project.slug, "--json", *options)
    return json.loads(capsys.readouterr().out)


def test_the_model_reads_the_grade_and_guidance_and_no_label_of_the_task(
    server, owner, project, add_run
):
    run = add_run(booking(answer_key={"answer": "SEAT A12"}))
    add_run(booking("2", outcome="success"))
    save_credited_label(Pivot(note="IMPORTED"), Place(run, 1), "import", "A published team")
    save_label(owner, Pivot(note="OWN"), Place(run, 2))
    for task, note, fields in (
        ("1", "SAME TASK", {"attempt": "b"}),
        ("1", "TWIN LOG", {"task_id": "other-id"}),
        ("3", "Forgot the meal.", {}),
    ):
        other = add_run(booking(task, padding=len(note), outcome="success", **fields))
        save_label(owner, Pivot(note=note, category="fact"), Place(other, 1))
    set_guidelines(owner, project, "Mind the seats.")
    press(owner, project)
    [job] = finish_jobs()

    first, second = map(prompt_of, server.requests)
    assert job.result["judged"] == 1
    for wanted in ("SEAT A12", "Mind the seats.", "- entity: Entity.", "(fact) Forgot the meal."):
        assert wanted in first
    for label in ("IMPORTED", "OWN", "SAME TASK", "TWIN LOG"):
        assert label not in first + second
    for hindsight in ("SEAT A12", "change_seat", "MOVED", CAUSE, "The run failed", "pivot"):
        assert hindsight not in second
    draft = Label.objects.get(origin="model", credit="scripted")
    assert (draft.turn, draft.says.category, draft.says.note) == (3, "requirement", CAUSE)
    assert (draft.says.quote.text, draft.says.reminder) == ("like a window seat", REMINDER)
    assert "has yet to read" in press(owner, project).text


@pytest.mark.parametrize(
    "wrong",
    [{"turn": 0}, {"turn": 4}, {"turn": None}, {"category": "luck"}, {"cause": "See turn 8."}],
)
def test_a_diagnosis_that_does_not_fit_its_run_is_a_failure_and_is_asked_again(
    server, project, add_run, capsys, wrong
):
    add_run(booking("1"))
    add_run(booking("2"))
    server.script(diagnosing(**wrong))
    first = judge(project, capsys)
    assert (first["judged"], first["unjudged"], Label.objects.count()) == (1, 1, 1)
    assert judge(project, capsys)["judged"] == 1


def test_an_invented_quotation_is_left_out_and_reported(server, project, add_run, capsys):
    add_run(booking())
    server.script(diagnosing(quote="I hate the aisle", memory_could_help=False))
    assert "1 draft quoted nothing" in judge(project, capsys)["warnings"][0]
    assert Label.objects.get().says == Pivot(category="requirement", note=CAUSE)
    assert len(server.requests) == 1


def test_an_ungraded_run_may_have_no_pivot(server, project, add_run, capsys):
    add_run(booking(outcome="unknown"))
    server.script(diagnosing(turn=None, cause="It did as it was asked."))
    judge(project, capsys)
    assert Label.objects.get().kind == "no_pivot"
    assert judge(project, capsys)["judged"] == 0


def test_a_long_run_goes_out_whole_in_one_round_with_its_grade_in_every_part(
    rounds, add_run, monkeypatch
):
    small = {"default": {"url": "http://unused", "model": "small", "context_tokens": 8_000}}
    monkeypatch.setattr(specs, "_tables", lambda: small)
    add_run(booking(padding=100, answer_key={"answer": "SEAT A12"}))
    assert rounds.finish(diagnosing())["judged"] == 1

    parts, [diagnosis], [reminder], _ = ([r["body"] for r in asked] for asked in rounds.asked)
    assert len(parts) > 2
    assert all("SEAT A12" in prompt_of(part) for part in (*parts, diagnosis))
    assert all(f"status{n} " * 49 in "".join(map(prompt_of, parts)) for n in range(100))
    assert max(prompt_tokens(part["messages"]) for part in (*parts, diagnosis)) < 6_000
    assert "change_seat" in prompt_of(diagnosis)
    assert is_for_reminder(reminder)


def test_reviewing_between_rounds_does_not_change_the_prompts(rounds, owner, project, add_run):
    add_run(booking("1"))
    rounds.run()
    save_label(owner, Pivot(note="A new example."), Place(add_run(booking("2")), 1))
    set_guidelines(owner, project, "New guidelines.")
    rounds.answer(diagnosing())
    assert [is_for_reminder(request["body"]) for request in rounds.requests] == [True]


def test_a_filter_and_a_limit_choose_the_runs(server, project, add_run, capsys):
    for task in "123":
        add_run(booking(task))
    assert judge(project, capsys, "--estimate", "--limit", "2")["runs"] == 2
    judge(project, capsys, "--runs", "task_id=2")
    assert Label.objects.get().run.task_id == "2"


def test_a_job_that_the_first_release_queued_still_runs(server, owner, project, add_run):
    parameters = {"runs": [add_run(booking()).pk], "model": "default"}
    start(create_job(owner, project, "suggestions.judge_runs", "Find the pivots", parameters, ""))
    assert finish_jobs()[0].result["judged"] == 1


@pytest.mark.parametrize(("cap", "message"), [(10, "cap of 10 tokens"), ("", "answered 401")])
def test_a_cap_or_a_wrong_key_stops_the_job_and_the_page_says_why(
    server, owner, project, add_run, cap, message
):
    add_run(booking())
    server.script(error(401))
    page = press(owner, project, cap=cap).url
    finish_jobs()
    assert message in signed_in(owner).get(page).text
    assert not Label.objects.exists()


def test_only_an_owner_can_spend_tokens_on_drafts(server, reviewer, project, add_run):
    add_run(booking())
    assert press(reviewer, project).status_code == 403
    assert finish_jobs() == []


def test_an_invalid_run_is_not_diagnosed(rounds, add_run):
    add_run(booking())
    add_run(booking("2", invalid="The verifier crashed"))
    assert rounds.run()["pending"] == 1


def test_the_list_offers_to_diagnose_what_is_unread_at_one_click(owner, project, add_run, server):
    add_run(booking())
    client, address = signed_in(owner), reverse("project", args=[project.slug])

    page = client.get(address)
    press(owner, project, model=page.context["offer"].model)
    finish_jobs()

    assert "Diagnose 1 with scripted" in page.text
    assert client.get(address).context["offer"] is None
    assert "Review 1 draft " in client.get(address).text
