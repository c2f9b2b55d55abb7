import pytest
from django.urls import reverse

from studio.experiments.models import Experiment, StoredTree
from tests.support import providers
from tests.support.memory_model import memory_model
from tests.support.model_server import Answer, error, tool_call
from tests.support.request_files import Rounds
from tests.support.studio import finish_jobs, signed_in

TALLY = "--environment tally --agent m --policy none --attempts 1"
FORM = {"preset": "recall", "environment": "tally", "engine": "extractive", "attempts": 1}


def agent(request):
    adding = Answer(tool_calls=[tool_call("add", {"amount": n}) for n in (1, 2)])
    return adding if len(request["messages"]) == 2 else "Done"


@pytest.mark.parametrize("provider", providers.PROVIDERS)
def test_an_agent_on_each_provider_gets_its_own_message_back(command, server, provider):
    server.then = provider(agent)
    summary = command("experiment", TALLY)
    assert summary["arms"][0]["average"]["mean"] == 1
    *_, said, first, second = server.requests[-1]["messages"]
    ids = [call["id"] for call in said["tool_calls"]]
    assert ids == [first["tool_call_id"], second["tool_call_id"]]
    assert len(set(ids)) == 2
    added = (said.get("reasoning_content"), said["tool_calls"][0].get("extra_content"))
    own = {providers.deepseek: ("Let me think.", None), providers.gemini: (None, providers.SIGNED)}
    assert added == own.get(provider, (None, None))
    refuses_temperature = provider in (providers.openai, providers.anthropic)
    assert ("temperature" in summary["caveat"]) == refuses_temperature


def test_a_chosen_temperature_is_sent_or_the_experiment_says_why_not(command, server, settings):
    server.then = providers.anthropic(agent)
    assert "deprecated" in command("experiment", TALLY, "--temperature 0.2")["error"]
    assert {request["temperature"] for request in server.requests} == {0.2}
    settings.OPERATOR["models"]["m"]["parameters"] = {"temperature": 1}
    assert "sets it to 1" in command("experiment", TALLY, "--temperature 0.2")["error"]
    assert Experiment.objects.count() == 1


@pytest.mark.parametrize("status", [400, 402])
def test_rejected_memory_calls_stop_it_and_are_never_scored(command, server, project, status):
    server.then = error(status)
    refusal = command(
        "experiment", "--environment short --trigger-tokens 700 --engine m --policy sam"
    )
    assert (f"answered {status}" in refusal["error"], project.runs.count()) == (True, 0)


def test_the_page_refuses_at_once_what_could_not_run(server, project, owner):
    page = reverse("experiments", args=[project.slug])
    refusal = signed_in(owner).post(page, FORM | {"agent": "scripted"})
    assert "can do only generated tasks" in refusal.text
    assert not Experiment.objects.exists()


def test_an_earlier_job_that_is_retried_shows_as_running(command, server, owner):
    server.then = error(503)
    command("experiment", TALLY)
    experiment, client = Experiment.objects.get(), signed_in(owner)
    command("experiment", "--resume", experiment.pk)
    client.post(reverse("job-retry", args=[experiment.job_id]))
    page = client.get(reverse("experiment", args=[experiment.pk])).text
    assert ("It stopped" in page, ">Stop</button>" in page) == (False, True)


def test_by_files_every_attempt_goes_a_turn_further_in_each_round(
    server, project, tmp_path, capsys
):
    words = "--environment tally --agent far --policy none --attempts 3"
    rounds = Rounds(tmp_path, capsys, "experiment", "--project", project.slug, *words.split())
    summary = rounds.finish(providers.deepseek(agent))
    assert [len(asked) for asked in rounds.asked] == [3, 3, 0]
    assert (summary["arms"][0]["average"]["mean"], Experiment.objects.count()) == (1, 1)
    assert server.requests == []


def test_by_files_a_trees_siblings_are_sampled_in_one_round(server, project, tmp_path, capsys):
    words = "--environment short --trigger-tokens 700 --tasks 1 --trees far --depth 1"
    rounds = Rounds(tmp_path, capsys, "experiment", "--project", project.slug, *words.split())
    rounds.finish(memory_model())
    assert len({request["body"]["seed"] for request in rounds.asked[0]}) == 3
    assert len(StoredTree.objects.get().nodes) == 3


def test_the_page_offers_the_requests_of_an_experiment(server, project, owner):
    client, page = signed_in(owner), reverse("experiments", args=[project.slug])
    address = client.post(page, FORM | {"agent": "file:", "file_model": "far"}).url
    finish_jobs()
    assert "Download the requests" in client.get(address).text
    assert "needs replies" in client.get(page).text
