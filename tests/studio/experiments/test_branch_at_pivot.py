import pytest
from django.urls import reverse

from annotation.kinds import Pivot
from annotation.labels.checks import Place
from annotation.labels.saving import save_label
from annotation.models import Item, Queue
from memory.store.replays import newest_replay
from memory.store.turns import load_turns
from studio.experiments.models import Experiment
from tests.support.model_server import call
from tests.support.studio import api_as, finish_jobs, signed_in
from tests.support.turns import says, transcript_of, user


@pytest.fixture
def failed_run(command, project, server):
    """The agent adds 1 and then 5, unless it is told that 2 is missing."""

    def agent(request):
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        second = 2 if "2 is missing" in request["messages"][-1]["content"] else 5
        return [call("add", amount=1), call("add", amount=second), "Done"][turn]

    server.then = agent
    command("experiment", "--environment tally --agent m --policy sam --attempts 1")
    return project.runs.get()


def start_test(person, run, attempts=4, turn=2, reminder="<i>Only</i> 2 is missing."):
    pivot = save_label(person, Pivot(reminder=reminder), Place(run, turn))
    address = reverse("pivot-branches", args=[run.pk])
    return signed_in(person).post(address, {"pivot": pivot.pk, "attempts": attempts})


def test_a_pivot_is_branched_with_its_reminder_and_without(failed_run, owner, project):
    address = start_test(owner, failed_run).url
    finish_jobs()
    test = Experiment.objects.exclude(pivot=None).get()
    figures = api_as(owner).get(reverse("api-experiment", args=[test.pk])).json()

    assert [(arm["successes"], arm["attempts"]) for arm in figures["arms"]] == [(0, 4), (4, 4)]
    assert (figures["difference"], figures["p"], figures["varies"]) == (
        1,
        pytest.approx(2 / 70),
        True,
    )
    page = signed_in(owner).get(address).text
    assert "+100.0 points" in page
    assert "&lt;i&gt;Only" in page
    branch = project.runs.filter(outcome="success").first()
    assert load_turns(branch)[:2] == load_turns(failed_run)[:2]
    reminder = newest_replay(branch).events.get(kind="intervention")
    assert (reminder.turn, reminder.engine, branch.format) == (2, "reviewer", "pivot-test")


def test_without_a_reminder_it_shows_whether_outcomes_vary(failed_run, owner, project):
    address = start_test(owner, failed_run, reminder="").url
    finish_jobs()
    assert project.runs.count() == 5
    assert "Every branch ended the same way" in signed_in(owner).get(address).text


def test_a_changed_environment_is_reported_and_not_measured(failed_run, owner, project, settings):
    settings.OPERATOR["environments"]["tally"]["padding"] = 1
    address = start_test(owner, failed_run).url
    finish_jobs()
    assert "no longer gives what it gave at turn 1" in signed_in(owner).get(address).text
    assert project.runs.count() == 1


def test_what_cannot_be_tested_is_refused(failed_run, owner, reviewer, add_run):
    imported = add_run(transcript_of(user("Go"), says("No"), says("Never")))
    assert "Only a rollout" in start_test(owner, imported).text
    assert "Turn 0 is the task" in start_test(owner, failed_run, turn=0).text
    assert "Use 1 to 100" in start_test(owner, failed_run, attempts=101).text
    assert start_test(reviewer, failed_run).status_code == 403
    assert not Experiment.objects.exclude(pivot=None).exists()


def test_a_pivot_test_does_not_break_a_blind_review(failed_run, owner, reviewer, project):
    address = start_test(owner, failed_run).url
    test = Experiment.objects.exclude(pivot=None).get()
    queue = Queue.objects.create(project=project, name="Failures", all_reviewers=True)
    Item.objects.create(queue=queue, run=failed_run)

    client = signed_in(reviewer)
    assert "is missing" not in client.get(address).text
    assert "Branch test" not in client.get(reverse("experiments", args=[project.slug])).text
    assert api_as(reviewer).get(reverse("api-experiment", args=[test.pk])).status_code == 404
    assert "still in a review queue" in start_test(owner, failed_run).text


@pytest.mark.django_db(transaction=True)
def test_deleting_a_rollout_is_announced_and_it_is_not_made_again(failed_run, owner, project):
    start_test(owner, failed_run, attempts=1)
    finish_jobs()
    api, client, experiment = api_as(owner), signed_in(owner), failed_run.rollout.experiment_id
    route = f"/api/v1/runs/{failed_run.pk}/"

    question = api.delete(route).json()
    assert (question["experiment"], question["pivot_tests"], question["tree"]) == (
        experiment,
        1,
        None,
    )
    assert "1 branch test</a>" in client.get(f"/runs/{failed_run.pk}/delete/").text
    assert api.delete(f"{route}?confirm={failed_run.pk}").json()["deleted"]

    page = client.get(reverse("experiment", args=[experiment])).text
    assert "1 of its 1 rollout was deleted" in page
    assert "It stopped" not in page
    client.post(reverse("experiment-resume", args=[experiment]))
    finish_jobs()
    figures = api.get(reverse("api-experiment", args=[experiment])).json()
    assert (figures["finished"], figures["deleted"], project.runs.count()) == (1, 1, 2)
