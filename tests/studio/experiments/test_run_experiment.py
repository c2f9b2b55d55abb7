import re
import threading
from pathlib import Path

import pytest
from django.urls import reverse

from memory.plans.finding import find_plan
from memory.store.outcomes import set_outcome
from memory.store.replays import newest_replay
from memory.store.turns import load_turns
from studio.experiments.models import Experiment
from studio.experiments.rollouts import Player, World
from studio.experiments.saving import Attempt, save_attempt
from studio.jobs.running import run_job
from tests.support import environments
from tests.support.installation import wait_for
from tests.support.model_server import Answer, ModelServer, call, error
from tests.support.studio import api_as, finish_jobs, signed_in

SHORT = "--environment short --trigger-tokens 700"
TALLY = "--environment tally --agent m --policy none"
FORM = {"preset": "recall", "environment": "short", "agent": "scripted", "engine": "extractive",
        "tasks": 2, "attempts": 1, "trigger_tokens": 700}  # fmt: skip


def counting_agent(request):
    return call("add", amount=3) if len(request["messages"]) == 2 else "Done"


def test_rollouts_become_runs_with_the_memory_that_they_had(command, project):
    summary = command("experiment", SHORT, "--policy recent-k sam --tasks 3 --attempts 2")

    assert (summary["planned"], summary["finished"], project.runs.count()) == (12, 12, 12)
    assert "not any model" in summary["caveat"]
    evicted, paged = summary["arms"]
    assert paged["difference"]["mean"] == pytest.approx(
        paged["average"]["mean"] - evicted["average"]["mean"]
    )
    assert paged["difference"]["mean"] > 0
    run = project.runs.filter(agent="sam").last()
    replay = newest_replay(run)
    assert (replay.origin, replay.settings.trigger_tokens) == ("recorded", 700)
    assert replay.page_count
    assert len(replay.context_sizes) == run.turn_count + 1
    assert project.runs.values("task_key").distinct().count() == 3


def test_the_same_experiment_twice_gives_the_same_figures_and_runs_of_its_own(command, project):
    first, second = (command("experiment", SHORT, "--policy recent-k --tasks 2") for _ in range(2))
    assert first["arms"][0]["average"] == second["arms"][0]["average"]
    assert project.runs.count() == 12


def test_a_model_answers_from_a_folder_of_documents(command, server, tmp_path):
    (tmp_path / "ports.txt").write_text("The cache listens on 6380.")
    (tmp_path / "questions.csv").write_text("question,answer\nWhich port?,6380")
    server.script(call("search", query="cache"), "Answer: 6380")
    summary = command(
        "experiment", "--agent m --policy sam --attempts 1",
        "--documents", tmp_path, "--questions", tmp_path / "questions.csv",
    )  # fmt: skip

    assert (summary["planned"], summary["arms"][0]["average"]["mean"]) == (1, 1)
    assert "6380" not in str(server.requests[0])
    assert str(tmp_path) not in str(summary)


def test_an_outage_stops_it_and_going_on_repeats_no_call(command, server, project):
    server.script(counting_agent, counting_agent, counting_agent, error(503))
    stopped = command("experiment", TALLY, "--attempts 2")
    experiment = Experiment.objects.get()
    assert "503" in stopped["error"]
    assert f"--resume {experiment.pk}" in stopped["error"]
    assert project.runs.count() == 1

    server.then = counting_agent
    summary = command("experiment", "--resume", experiment.pk)
    assert (summary["finished"], summary["arms"][0]["average"]["mean"]) == (2, 1)
    assert len(server.requests) == 5


def test_an_outage_of_the_memory_model_is_not_measured_as_bad_memory(command, server, project):
    server.then = error(500)
    assert "500" in command("experiment", SHORT, "--engine m --policy sam --tasks 5")["error"]
    assert (project.runs.count(), len(server.requests)) == (0, 1)


def test_the_cap_stops_it_before_it_overspends(command, server):
    server.then = counting_agent
    assert "cap of 4,500" in command("experiment", TALLY, "--attempts 9 --token-cap 4500")["error"]
    experiment = Experiment.objects.get()
    assert 0 < experiment.job.allowance.spent <= 4_500
    assert command("experiment", "--resume", experiment.pk)["finished"] == 9


@pytest.mark.django_db(transaction=True)
def test_attempts_go_on_side_by_side_as_far_as_the_model_allows(command, server, settings):
    settings.OPERATOR["models"]["m"]["concurrency"] = 2
    both_asking = threading.Barrier(2, timeout=20)

    def agent(request):
        both_asking.wait()
        return counting_agent(request)

    server.then = agent
    assert command("experiment", TALLY, "--attempts 4")["arms"][0]["average"]["mean"] == 1
    assert server.most_in_flight == 2


def test_an_attempt_that_two_workers_finish_is_stored_once(command, server, project):
    server.then = counting_agent
    command("experiment", TALLY, "--attempts 1")
    experiment, attempt = Experiment.objects.get(), Attempt("none", "count", 1)
    player = Player(experiment, World(experiment.design), experiment.job)
    save_attempt(experiment, attempt, player.play(attempt, lambda *step: None))
    assert experiment.rollouts.count() == project.runs.count() == 1


def test_the_stress_test_asks_for_the_plan_and_pairs_arms_as_the_paper_does(command, project):
    arms = command(
        "experiment", "--environment short --preset plan-restated --tasks 2 --attempts 1"
    )["arms"]
    assert [(arm["arm"], arm["against"]) for arm in arms] == [
        ("none", ""), ("naive", "none"), ("plan-protected", "naive"), ("plan-restated", "naive"),
    ]  # fmt: skip
    assert [bool(arm["cost"]["resurfacings"]) for arm in arms] == [False, False, False, True]
    assert find_plan(load_turns(project.runs.first())).turn == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--environment nowhere", "no environment named 'nowhere'"),
        ("--environment tally", "scripted agent can do only"),
        ("--agent http://127.0.0.1:1/v1", "no model named"),
        ("--preset plan-stress", "needs a probe"),
        ("--preset trees", "model that is being trained"),
        ("--preset recall --policy sam", "its own arms"),
        ("--trees m --branching 9 --depth 3", "729 leaves"),
        ("--depth 2", "are for trees"),
        ("--tasks 9000", "135,000 rollouts"),
        ("--plan-step 5 --max-turns 5", "after the turn cap"),
        ("--temperature nan", "Temperature is nan"),
        ("--hops 9 2", "min_hops the smaller"),
        ("--documents .", "together"),
        ("--resume 1 --tasks 4", "Leave out --tasks"),
        ("--resume 999", "no experiment 999"),
    ],
)
def test_a_bad_design_is_refused_before_anything_is_stored(command, arguments, message):
    assert message in command("experiment", arguments)["error"]
    assert not Experiment.objects.exists()


@pytest.mark.parametrize(
    "table",
    [{"class": "no_such_module:X"}, {"class": "/no/such.py:X"}, {"class": "multihop", "hop": 1},
     {"class": "collections:Counter"}, {"class": ["multihop"]}, {}, "multihop"],
)  # fmt: skip
def test_a_badly_described_environment_is_refused(command, settings, table):
    settings.OPERATOR["environments"] = {"own": table}
    assert "environment" in command("experiment", "--environment own --agent m")["error"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("", ""),
        ("Tally.tools = ['add']", "$.tools[0]"),
        ("Tally.tools[0]['function']['name'] = 'memory'", "Rename it"),
        ("Counting.call = lambda *call: {'total': 3}", "must return text"),
        ("Counting.grade = lambda *answer: 3", "from 0 to 1"),
    ],
)
def test_a_file_in_the_data_folder_is_held_to_the_interface(
    command, server, settings, tmp_path, fault, message
):
    (tmp_path / "own.py").write_text(Path(environments.__file__).read_text() + fault)
    settings.HOME = tmp_path
    settings.OPERATOR["environments"]["tally"] = {"class": "own.py:Tally"}
    server.then = counting_agent
    problem = command("experiment", TALLY, "--attempts 1").get("error", "")
    assert message in problem
    assert bool(problem) == bool(fault)


def test_an_owner_starts_stops_and_resumes_from_the_page(server, project, owner):
    client = signed_in(owner)
    address = client.post(reverse("experiments", args=[project.slug]), FORM).url
    experiment = Experiment.objects.get()
    run_job(experiment.job_id, enqueue_parts=False)
    run_job(experiment.job.parts.earliest("pk").pk)

    client.post(reverse("experiment-stop", args=[experiment.pk]))
    assert "stopped with 4 of 8 attempts" in client.get(address).text
    client.post(reverse("experiment-resume", args=[experiment.pk]))
    finish_jobs()

    page = client.get(address).text
    assert project.runs.count() == 8
    assert "Paired differences" in page
    assert "stopped" not in page
    assert reverse("run", args=[project.runs.last().pk]) in page


@pytest.mark.parametrize(
    "change",
    [{"agent": "http://127.0.0.1:1/v1"}, {"environment": "documents"}, {"tasks": "-1"},
     {"attempts": 101}, {"trigger_tokens": 1}, {"preset": "trees"}],
)  # fmt: skip
def test_the_form_takes_only_what_the_operator_named(server, project, owner, change):
    answer = signed_in(owner).post(reverse("experiments", args=[project.slug]), FORM | change)
    assert answer.status_code == 400
    assert not Experiment.objects.exists()


def test_members_read_owners_run_and_outsiders_find_nothing(command, project, member):
    number = command("experiment", SHORT, "--policy sam --tasks 1 --attempts 1")["id"]
    reviewer, outsider = member("ana"), member("cy", None)
    posts = [reverse("experiments", args=[project.slug])]
    posts += [reverse(f"experiment-{verb}", args=[number]) for verb in ("stop", "resume")]

    assert {signed_in(reviewer).post(url, FORM).status_code for url in posts} == {403}
    assert {signed_in(outsider).post(url, FORM).status_code for url in posts} == {404}
    api = reverse("api-experiment", args=[number])
    assert [api_as(user).get(api).status_code for user in (reviewer, outsider)] == [200, 404]


def test_a_corrected_outcome_corrects_the_tables(command, project, owner):
    summary = command("experiment", SHORT, "--policy sam --tasks 1 --attempts 2")
    assert summary["arms"][0]["average"]["mean"] == 1
    set_outcome(project.runs.first(), "failure", user=owner)
    figures = api_as(owner).get(reverse("api-experiment", args=[summary["id"]])).json()
    assert figures["arms"][0]["average"]["mean"] == 0.5


@pytest.mark.once
def test_a_killed_command_goes_on_where_it_was(cuebook):
    with ModelServer(
        counting_agent, counting_agent, Answer("Done", hold=threading.Event())
    ) as server:
        cuebook.env |= {"CUEBOOK_MODEL_URL": server.url, "CUEBOOK_MODEL": "small"}
        cuebook.home.mkdir()
        (cuebook.home / "settings.toml").write_text(
            "[models.default]\nconcurrency = 1\n"
            f"[environments.tally]\nclass = '{environments.__file__}:Tally'"
        )
        design = "--environment tally --agent default --policy none --attempts 3"
        process = cuebook.start("experiment", "--project", "p", *design.split())
        wait_for(lambda: len(server.requests) == 3)
        cuebook.kill(process)

        server.then = counting_agent
        done = cuebook.run("experiment", "--project", "p", "--resume", 1)
    assert done.returncode == 0, done.stderr
    assert re.search(r"none +100.0% .* 1 +3\n", done.stdout)
    assert len(server.requests) == 7
