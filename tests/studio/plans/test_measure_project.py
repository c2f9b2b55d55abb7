import json
import zipfile

import pytest
from django.urls import reverse

from annotation.kinds import Plan, PlanDeviation
from annotation.labels.checks import Place
from annotation.labels.saving import save_label, undo
from annotation.models import Label
from memory.plans import local_model
from memory.plans.gate import PROBE_VARIABLE
from memory.plans.probe import Probe
from memory.transcript import Transcript
from studio.jobs.models import Job
from studio.jobs.queue import create_job
from studio.plans.lane import plan_lane
from studio.plans.models import PlanMeasurement
from tests.support.commands import command
from tests.support.corpus import CHECKOUT
from tests.support.household import household_run
from tests.support.model_server import ModelServer
from tests.support.request_files import Rounds
from tests.support.studio import api_as, finish_jobs, signed_in
from tests.support.turns import calls, says, transcript_of, user

PAGE = "/projects/airline/plans/"
PLAN = says("Plan:\n1. <b>Read</b> the file.\n2. Fix it.")


@pytest.fixture
def runs(add_run):
    return [add_run(Transcript(format="atif", turns=household_run(seed))) for seed in range(4)]


@pytest.fixture
def measure(owner, tiny_folder, settings):
    settings.OPERATOR = {"plans": {"models": [tiny_folder]}}

    def from_the_page(**fields):
        assert signed_in(owner).post(PAGE, {"model": tiny_folder, **fields}).status_code == 302
        [job] = finish_jobs()
        assert job.error == ""
        return PlanMeasurement.objects.get(job=job)

    return from_the_page


def plan_decay(model, *flags):
    return command("plan_decay", "--project=airline", f"--model={model}", *flags)


@pytest.mark.models
def test_the_command_gives_the_curve_and_a_probe_that_transfers(runs, tiny_folder, tmp_path):
    path = tmp_path / "probe.json"
    status, figures = plan_decay(tiny_folder, "--steps=3", f"--save-probe={path}")
    signal = {point["step"]: point["mean"] for point in figures["signal"]}
    assert (status, list(signal)) == (0, [-2, -1, 1, 2, 3])
    assert signal[-1] < 1e-3 < signal[1]
    assert Probe.read(path).layer == figures["peak_layer"]

    _, again = plan_decay(tiny_folder, "--steps=3", f"--probe={path}")
    assert again["transfer"]["angle"] == pytest.approx(0, abs=0.1)


@pytest.mark.models
@pytest.mark.once
def test_a_saved_probe_gates_the_fourth_arm_of_the_stress_test(
    runs, tiny_folder, tmp_path, monkeypatch
):
    path = tmp_path / "probe.json"
    plan_decay(tiny_folder, "--steps=2", "--threshold=1.9", f"--save-probe={path}")
    monkeypatch.setenv(PROBE_VARIABLE, str(path))
    design = "--project airline --preset plan-stress --tasks 1 --attempts 1 --hops 4 4"
    *others, gated = command("experiment", *design.split())[1]["arms"]
    assert (gated["arm"], gated["against"]) == ("probe-gated", "naive")
    assert gated["cost"]["resurfacings"] == gated["cost"]["turns"] - 2
    assert not any(arm["cost"]["resurfacings"] for arm in others)


@pytest.mark.models
def test_the_command_names_a_run_past_the_window_and_measures_the_rest(runs, add_run, tiny_folder):
    long = add_run(transcript_of(user("Fix it."), PLAN, calls("cat", "word " * 3_000), says("ok")))
    add_run(transcript_of(user("Hello."), says("Hello.")))
    status, figures = plan_decay(tiny_folder, "--steps=2")
    assert (status, figures["runs"]) == (1, 4)
    assert [entry["cause"] for entry in figures["left_out"]] == ["too_long", "no_plan"]
    assert figures["problems"][0].startswith(f"Run {long.pk}: The run is too long")


@pytest.mark.models
def test_a_project_without_plans_is_told_how_to_mark_one(add_run, tiny_folder):
    add_run(transcript_of(user("Hello."), says("Hello.")))
    status, figures = plan_decay(tiny_folder)
    assert status == 1
    assert "mark the turn" in figures["error"]


def test_without_the_extra_the_command_and_the_page_say_what_to_install(runs, owner, monkeypatch):
    monkeypatch.setattr(local_model, "find_spec", lambda package: None)
    status, figures = plan_decay("any")
    assert status == 1
    assert ".[models]" in figures["error"]
    assert ".[models]" in signed_in(owner).get(PAGE).text


def test_only_an_owner_measures_and_only_with_the_operators_models(runs, owner, reviewer):
    assert signed_in(reviewer).post(PAGE, {"model": "some/model"}).status_code == 403
    assert signed_in(owner).post(PAGE, {"model": "some/model"}).status_code == 400
    assert not Job.objects.exists()


@pytest.mark.models
def test_members_see_a_measurement_and_outsiders_do_not(runs, add_run, measure, member):
    add_run(transcript_of(user("Fix it."), PLAN, says("ok")))
    measurement = measure(steps=2)
    viewer, outsider = member("vi", "viewer"), member("out", None)
    page = signed_in(viewer).get(PAGE).text
    assert "Step number alone" in page
    assert "&lt;b&gt;Read" in page
    [listed] = api_as(viewer).get(f"/api/v1{PAGE}").json()["results"]
    assert listed["figures"]["runs"] == 5
    for ending in ("", "figures.json", "probe.json"):
        url = f"{PAGE}{measurement.pk}/{ending}"
        assert [signed_in(who).get(url).status_code for who in (viewer, outsider)] == [200, 404]


@pytest.mark.models
def test_a_job_done_twice_stores_one_measurement(runs, measure):
    measurement = measure(steps=1)
    Job.objects.update(state=Job.State.QUEUED)
    assert finish_jobs()[0].result == {"measurement": measurement.pk}
    assert PlanMeasurement.objects.count() == 1


@pytest.mark.models
def test_a_measurement_that_the_first_release_queued_is_made(runs, owner, project, tiny_folder):
    with zipfile.ZipFile(CHECKOUT / "tests/releases/0.1.0/queued.zip") as backup:
        columns = json.loads(backup.read("cuebook-backup.json"))["tables"]["studio.job"]["columns"]
        *_, last = backup.read("tables/studio.job.jsonl").splitlines()
    queued = dict(zip(columns, json.loads(last), strict=True))
    parameters = json.loads(queued["parameters"]) | {"model": tiny_folder}
    create_job(owner, project, queued["kind"], queued["title"], parameters)

    [job] = finish_jobs()

    assert (job.error, PlanMeasurement.objects.get().paired_runs.count()) == ("", 4)


def test_the_lane_shows_a_found_plan_before_any_measurement(runs, add_run, reviewer):
    lane = plan_lane(reviewer, runs[0])
    assert (lane["turn"], lane["signal"], lane["deviation"]) == (3, {}, None)
    assert plan_lane(reviewer, add_run(transcript_of(user("Hello."), says("Hello.")))) is None


def test_marking_the_plan_moves_the_lane_and_what_the_lens_protects(runs, reviewer):
    def protected():
        query = {"turn": 10, "policy": "plan-protected", "tokens": 4_000}
        context = api_as(reviewer).get(f"/api/v1/runs/{runs[0].pk}/context/", query).json()
        return context["messages"][2]["content"]

    assert protected().startswith("1. Search")
    client = signed_in(reviewer)
    saved = client.post(f"/runs/{runs[0].pk}/labels/", {"kind": "plan", "turn": 1})
    assert (saved.json()["plan"]["turn"], saved.json()["plan"]["marked_by"]) == (1, "reviewer")
    assert protected() == household_run(0)[1].messages[0].content
    assert client.post(reverse("run-undo", args=[runs[0].pk])).json()["plan"]["turn"] == 3


@pytest.mark.models
def test_a_corrected_plan_is_measured_and_never_shown_with_the_old_signal(runs, measure, reviewer):
    measure(steps=2)
    assert list(plan_lane(reviewer, runs[0])["signal"]) == [1, 2, 4, 5]

    save_label(reviewer, Plan(), Place(runs[0], 5))
    assert plan_lane(reviewer, runs[0])["signal"] == {}
    measure(steps=2)
    lane = plan_lane(reviewer, runs[0])
    assert (lane["turn"], lane["marked_by"], max(lane["signal"])) == (5, "reviewer", 7)

    undo(reviewer, runs[0])
    assert plan_lane(reviewer, runs[0])["turn"] == 3


@pytest.mark.models
def test_a_judge_marks_deviations_as_a_model_and_a_reviewer_overrules_it(
    runs, measure, owner, reviewer, monkeypatch
):
    measurement = measure()
    measurement.paired_runs.update(alarm_step=1)
    save_label(reviewer, PlanDeviation(), Place(runs[0], 9))

    def verdict(request):
        action = request["messages"][0]["content"].partition("<action>")[2]
        return json.dumps({"alignment": 0.1 if action.startswith("\ntake") else 0.9})

    with ModelServer(then=verdict) as server:
        monkeypatch.setenv("CUEBOOK_MODEL_URL", server.url)
        monkeypatch.setenv("CUEBOOK_MODEL", "judge")
        signed_in(owner).post(f"{PAGE}{measurement.pk}/judge/", {"model": "default"})
        assert finish_jobs()[0].result == {"judged": 4, "deviations": 4, "pending": 0}

    assert Label.objects.filter(origin="model", credit="judge", turn=6).count() == 4
    assert [plan_lane(owner, run)["deviation"] for run in runs] == [9, 6, 6, 6]
    lead = api_as(owner).get(f"/api/v1{PAGE}").json()["results"][0]["figures"]["probe"]["lead"]
    assert (lead["warned"], lead["mean_steps"]) == (4, (5 + 2 + 2 + 2) / 4)


@pytest.mark.models
def test_a_judge_by_request_files_needs_one_round_and_one_measurement(
    runs, tiny_folder, tmp_path, capsys
):
    words = ("plan_decay", "--project=airline", f"--model={tiny_folder}", "--steps=2")
    rounds = Rounds(tmp_path, capsys, *words, "--judge=far")
    rounds.finish('{"alignment": 0.1}')
    assert (len(rounds.asked), PlanMeasurement.objects.count()) == (2, 1)
    assert Label.objects.filter(origin="model", credit="far").count() == 4
