"""Driven through `replay` and `assess`, which take several rounds."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.urls import reverse

from annotation.models import Label
from memory.settings import for_trigger
from memory.store.models import Replay
from studio.deletion.deleting import delete_run
from studio.jobs.models import Job
from studio.llm.models import Allowance, ModelRequest
from studio.llm.usage import usage_by_model
from tests.support.memory_model import asking_steps, memory_model
from tests.support.model_server import Answer, error
from tests.support.request_files import Rounds, reply_line
from tests.support.studio import finish_jobs, signed_in
from tests.support.turns import calls, transcript_of

KEY = "sk-proj-4f9Qx7Lm2Zt8Vb1Nc6Hd3Rk5Wy0PaSe"


def run_reading(text):
    task, *steps = asking_steps(4)
    return transcript_of(task, calls("read", text), *steps)


@pytest.fixture
def rounds(transactional_db, project, add_run, tmp_path, capsys):
    project.memory_settings = for_trigger(400, 300)
    project.save()
    add_run(run_reading("The north site."))
    add_run(run_reading("The south site."))
    return Rounds(tmp_path, capsys, "replay", "--project", project.slug, "--reminders", "off")


def ids(requests):
    return [request["custom_id"] for request in requests]


def test_rounds_give_the_replays_that_a_server_gives_and_send_each_call_once(
    rounds, project, server, settings
):
    configured, settings.OPERATOR = settings.OPERATOR, {}
    report = rounds.finish(memory_model())
    sent = [request for asked in rounds.asked for request in asked]
    assert (report["replayed"], report["sent"], server.requests) == (2, len(sent), [])
    assert len(set(ids(sent))) == len(sent) > len(rounds.asked) > 2
    assert {(r["method"], r["url"]) for r in sent} == {("POST", "/v1/chat/completions")}
    assert Job.objects.get().state == "done"
    assert Allowance.objects.get().spent == report["spent"] > 0

    settings.OPERATOR = configured
    call_command("replay", "--project", project.slug, "--engine", "model", "--reminders", "off")
    prompts = [json.dumps(request["messages"]) for request in server.requests]
    assert set(prompts) == {json.dumps(request["body"]["messages"]) for request in sent}
    made = Replay.objects.filter(engine__startswith="model:")
    assert made.count() == 4
    assert len(set(made.values_list("run", "page_count", "recall_count"))) == 2


def test_every_kind_of_bad_reply_is_reported_and_loses_nothing(rounds, add_run, project):
    for number in range(4):
        add_run(run_reading(f"Site {number}."))
    rounds.run()
    good, doubled, missing, failed, expired, cut = rounds.requests
    answer = memory_model()
    report = rounds.run(
        [
            reply_line(cut, Answer("The page", finish_reason="length")),
            reply_line(doubled, answer),
            reply_line(good, answer),
            reply_line(doubled, "Another."),
            reply_line(failed, error(500)),
            {"custom_id": expired["custom_id"], "response": None, "error": {"code": "expired"}},
            reply_line(good | {"custom_id": "someone-else"}, answer),
            "not a reply",
        ]
    )
    assert report["replies"] == {
        "taken": 3,
        "missing": 1,
        "failed": 2,
        "doubled": 1,
        "reordered": 2,
        "foreign": 1,
        "unreadable": 1,
    }
    assert (report["pending"], report["asked_again"]) == (6, 3)
    assert ids(rounds.requests[:4]) == ids([missing, failed, expired, cut])
    assert not {*ids([good, doubled])} & {*ids(rounds.requests)}
    while report["pending"]:
        report = rounds.answer(answer)
    assert (report["replayed"], report["failures"]) == (6, 0)
    assert usage_by_model(project)[0]["all_failures"] == 3


def test_the_last_replies_given_again_change_nothing(rounds):
    report = rounds.run()
    while report["pending"]:
        replies = [reply_line(request, memory_model()) for request in rounds.requests]
        report = rounds.run(replies)
    again = rounds.run(replies)
    assert (again["pending"], again["replies"]["doubled"]) == (0, len(replies))
    assert (again["spent"], again["job"]) == (report["spent"], report["job"])
    assert Replay.objects.filter(engine__startswith="model:").count() == 2


def test_a_field_that_the_service_refuses_is_left_out_of_every_later_round(rounds):
    rounds.run()
    rounds.answer(error(400, "Unsupported value: 'temperature' does not support 0.3."))
    rounds.answer(memory_model())
    assert [{"temperature" in r["body"] for r in asked} for asked in rounds.asked] == [
        *({True}, {False}, {False})
    ]


def test_a_cap_limits_each_round_and_stops_the_job_when_nothing_fits(rounds):
    assert "cap of 50 tokens" in rounds.run(None, "--max-tokens", 50)["error"]
    job = Job.objects.get()
    assert rounds.run(None, "--resume", job.pk, "--max-tokens", 12_000)["pending"] == 1
    assert Allowance.objects.get().spent <= 12_000


def test_scoring_asks_all_members_together_and_gives_up_on_a_verdict_after_three_tries(
    runs, project, tmp_path, capsys
):
    call_command("replay", "--project", project.slug)
    capsys.readouterr()
    command = ("assess", "--project", project.slug, "--limit", 1, "--committee", "a", "b")
    rounds = Rounds(tmp_path, capsys, *command, "--assessor", "c")
    report = rounds.run()
    assert [request["body"]["model"] for request in rounds.requests] == ["a", "b"]
    while rounds.requests[0]["body"]["model"] != "c":
        rounds.answer(memory_model())
    [verdict] = rounds.requests
    assert verdict["body"]["response_format"]["type"] == "json_schema"
    assert [rounds.answer("Good.").get("asked_again") for _ in range(2)] == [1, 1]
    assert "three scores" in rounds.answer("Good.")["error"]
    assert not Label.objects.exists()

    report = rounds.run([reply_line(verdict, memory_model())])
    assert (report["scored"], report["pending"]) == (1, 0)
    assert Label.objects.get().credit == "c"


def test_credentials_stay_out_of_the_file_and_a_deleted_run_leaves_no_request(
    rounds, add_run, owner
):
    run = add_run(run_reading(f"The key is {KEY}."))
    rounds.run()
    written = json.dumps(rounds.requests)
    assert "[CREDENTIAL]" in written
    assert KEY not in written
    delete_run(owner, run)
    assert not ModelRequest.objects.exists()
    job = Job.objects.get()
    assert (job.state, job.allowance.spent) == ("failed", 0)
    assert rounds.run(None, "--resume", job.pk)["pending"] == 2


def test_the_page_gives_the_requests_and_takes_the_replies_until_the_job_is_done(
    runs, project, owner
):
    client, page = signed_in(owner), reverse("replays", args=[project.slug])
    assert "CUEBOOK_MODEL_URL=" in client.get(page).text
    fields = {"engine": "file:", "file_model": "big-1", "limit": 1}
    client.post(reverse("replay-start", args=[project.slug]), fields)
    finish_jobs()
    job = Job.objects.get()
    upload = reverse("job-replies", args=[job.pk]) + f"?next={page}"
    while job.state == "paused":
        assert "Upload the replies" in client.get(page).text
        lines = list(client.get(reverse("job-requests", args=[job.pk])).streaming_content)
        wrong = client.post(upload, {"replies": SimpleUploadedFile("in", b"".join(lines))})
        assert "No line of this file is a reply" in wrong.text
        replies = [json.dumps(reply_line(json.loads(line), memory_model())) for line in lines]
        file = SimpleUploadedFile("out.jsonl", "\n".join(replies).encode())
        client.post(upload, {"replies": file})
        finish_jobs()
        assert f"Took {len(lines)} repl" in client.get(page).text
        job.refresh_from_db()
    assert job.state == "done"
    assert Replay.objects.filter(engine="model:big-1").count() == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("OK", "scripted answered in"),
        (error(401), "wants a key, and none is set"),
        (error(402), "no credit left"),
        (error(404, "no such model"), "The server has no model big. It has scripted."),
    ],
)
def test_the_connection_test_names_what_is_wrong(server, project, owner, answer, words):
    server.then = answer
    page = signed_in(owner).post(reverse("model-test", args=[project.slug])).text
    assert words in page
    assert server.url not in page
