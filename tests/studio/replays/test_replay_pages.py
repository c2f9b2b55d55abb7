import html

from memory.settings import PAPER
from memory.store.models import Replay, StoredEvent
from studio.jobs.models import Job
from studio.llm.models import Allowance
from tests.support.commands import command
from tests.support.memory_model import memory_model
from tests.support.model_server import Answer, error
from tests.support.studio import finish_jobs, signed_in

PAGE = "/projects/airline/replays/"
SETTINGS = {
    "policy": "summary",
    "trigger_tokens": 500,
    "window_tokens": 900,
    "page_tokens": 300,
    "tail_tokens": 100,
    "recall": "off",
    "reminders": "off",
}


def saved(project):
    project.refresh_from_db()
    return project.memory_settings


def test_empty_project_says_what_to_do(owner, project):
    assert "no runs to replay" in signed_in(owner).get(PAGE).text
    assert saved(project) is None


def test_only_an_owner_changes_settings_and_only_to_ones_that_work(runs, project, owner, reviewer):
    before, client = saved(project), signed_in(owner)
    assert signed_in(reviewer).post(PAGE, SETTINGS).status_code == 403
    assert "trigger in the window" in client.post(PAGE, SETTINGS | {"window_tokens": 400}).text
    assert "no tokenizer called" in client.post(PAGE, SETTINGS | {"tokenizer": "../x"}).text
    assert saved(project) == before
    client.post(PAGE, SETTINGS)
    assert (saved(project).policy, saved(project).trigger_tokens) == ("summary", 500)
    client.post(PAGE, {"preset": "paper"})
    assert saved(project) == PAPER
    assert "0 of 2 runs reach" in client.get(PAGE).text


def test_only_an_owner_spends_tokens_and_can_raise_the_cap(runs, server, owner, reviewer):
    chosen, client = {"engine": "judge", "outcome": "failure", "cap": 2_000}, signed_in(owner)
    assert signed_in(reviewer).post(f"{PAGE}start/", chosen).status_code == 403
    assert client.post(f"{PAGE}start/", {"engine": server.url}).status_code == 400
    assert 'name="cap"' in client.get(f"{PAGE}estimate/", chosen).text
    client.post(f"{PAGE}start/", chosen)
    [job] = finish_jobs()
    assert "cap of 2,000" in client.get(PAGE).text
    assert signed_in(reviewer).post(f"/jobs/{job.pk}/resume/").status_code == 403
    client.post(f"/jobs/{job.pk}/resume/", {"cap": 100_000})
    finish_jobs()
    assert (Job.objects.get().state, Replay.objects.get().run) == ("done", runs[0])
    assert "model:big" in client.get(PAGE).text


def test_a_capped_replay_can_be_resumed_after_others_have_run(runs, server, owner):
    client = signed_in(owner)
    client.post(f"{PAGE}start/", {"engine": "default", "cap": 6_000})
    [capped] = finish_jobs()
    for _ in range(4):
        command("replay", "--project", "airline")
    resume = f"/jobs/{capped.pk}/resume/"
    for page in (PAGE, "/projects/airline/jobs/"):
        assert all(text in client.get(page).text for text in (resume, 'value="6000"'))
    for _ in range(2):
        assert client.post(f"{resume}?next={PAGE}", {"cap": 100_000}).url == PAGE
    assert [job.state for job in finish_jobs()] == ["done"]
    assert resume not in client.get(PAGE).text


def test_the_page_counts_the_calls_that_the_server_saw(runs, server, owner):
    replay = ("replay", "--project", "airline", "--engine", "model")
    command(*replay, "--max-tokens", 6_000)
    command(*replay)
    command(*replay)
    server.then = error(503)
    command(*replay, "--model", "judge", "--limit", 1)
    big, scripted = signed_in(owner).get(PAGE).context["usages"]
    assert (big["model"], big["all_calls"], big["all_failures"]) == ("big", 5, 5)
    assert scripted["all_calls"] == len(server.requests) - 5
    assert scripted["all_tokens"] == sum(Allowance.objects.values_list("spent", flat=True))


def test_a_replay_with_failed_calls_is_not_shown_as_a_success(runs, server, owner):
    server.then = memory_model(bank=Answer("<status>Half", finish_reason="length"))
    command("replay", "--project", "airline", "--engine", "model")
    assert "notice row warning" in signed_in(owner).get(PAGE).text


def test_every_call_shows_the_prompt_as_sent_and_the_reply(runs, server, reviewer, member):
    server.then = memory_model(cue=Answer("Half <i>a cue", finish_reason="length"))
    command("replay", "--project", "airline", "--engine", "model", "--outcome", "success")
    client, shown = signed_in(reviewer), ""
    listing = client.get(f"/runs/{runs[1].pk}/calls/").text
    for stored in StoredEvent.objects.exclude(kind="blocker"):
        url = f"/events/{stored.pk}/calls/"
        page = client.get(url).text
        assert url in listing
        assert page.count("as sent") == len(stored.event.calls)
        shown += page
    assert all(html.escape(each["messages"][1]["content"]) in shown for each in server.requests)
    assert "Turn 1 was read." in listing
    assert "Half &lt;i&gt;a cue" in shown
    assert "<b>them" not in shown
    assert signed_in(member("outsider", None)).get(url).status_code == 404


def test_extractive_event_says_that_no_model_was_called(runs, reviewer):
    command("replay", "--project", "airline")
    page = StoredEvent.objects.filter(kind="page").first()
    assert "No model was called" in signed_in(reviewer).get(f"/events/{page.pk}/calls/").text
