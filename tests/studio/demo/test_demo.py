from typing import get_args

import pytest

from annotation.datasets.split import SPLITS
from annotation.models import Answer, Label
from annotation.suggestions.ranking import rank
from memory.events import Compaction, Forgetting
from memory.findings import find_all
from memory.grades.graders import reasons_for
from memory.store.grades import reasons_of
from studio.demo import transcripts
from studio.jobs.models import Job
from studio.jobs.running import run_here
from tests.support.studio import signed_in

RUNS = transcripts()
FAILURES = [run for run in RUNS if run.outcome == "failure"]


def test_every_run_is_marked_synthetic_and_calls_only_its_own_tools():
    for run in RUNS:
        offered = {tool["function"]["name"] for tool in run.tools}
        assert run.metadata["synthetic"]
        assert {call.name for turn in run.turns for call in turn.tool_calls} <= offered


def test_the_demo_has_every_kind_of_work_paired_attempts_and_a_compaction():
    assert {run.benchmark for run in RUNS} == {"demo/coding", "demo/research", "demo/support"}
    assert {run.task_id for run in FAILURES} & {r.task_id for r in RUNS if r.outcome == "success"}
    assert any(isinstance(event, Compaction) for run in RUNS for event in run.events)


def test_the_demo_has_every_kind_of_forgetting():
    assert {run.answer_key.get("forgetting") for run in FAILURES} >= set(get_args(Forgetting))


def test_no_success_has_a_finding():
    assert not any(find_all(run.turns, run.events) for run in RUNS if run.outcome == "success")


@pytest.mark.parametrize("run", FAILURES, ids=lambda run: run.task_id)
def test_a_finding_or_the_first_suggestion_leads_to_the_scripted_mistake(run):
    findings = find_all(run.turns, run.events)
    passed = [r.turns for r in RUNS if r.task_id == run.task_id and r.outcome == "success"]
    best = rank(run.turns, findings, passed, reasons=reasons_for(run))[0]
    leads = {turn for each in (*findings, best) for turn in (each.turn, *each.evidence)}
    assert run.answer_key["pivot_turn"] in leads
    assert best.turn == run.answer_key["pivot_turn"] or not passed


def test_the_demo_shows_every_step_without_a_model(owner):
    client = signed_in(owner)
    client.post("/demo/")
    job = run_here(Job.objects.get(kind="projects.load_demo"))
    failures = job.project.runs.filter(outcome="failure")

    def page(name):
        return client.get(f"/projects/demo/{name}", follow=True)

    assert (job.state, job.error) == ("done", "")
    assert [len(reasons_of(run)) for run in failures] == [1] * len(FAILURES)
    assert job.project.batches.count() == 2
    for written in (Label.objects, Answer.objects):
        assert set(written.values_list("origin", "credit")) == {("model", "scripted stand-in")}
    assert Answer.objects.count() == len(RUNS)
    assert "Everything here is synthetic" in page("").text
    assert page("").context["waiting"].runs == len(FAILURES)
    assert "9 failures in 3 causes, 0 confirmed" in page("causes/").text
    # Which tasks are held out follows from their names.
    assert all(page("datasets/").context["manifest"].splits[split] for split in SPLITS)
    assert "✓ reviewed" not in page("datasets/").text
    for name in ("suggestions/", "causes/", "causes/report/", "datasets/"):
        assert "script stands in for" in page(name).text
    for draft in Label.objects.exclude(body__reminder=""):
        rows = client.post(f"/runs/{draft.run_id}/pivot-rows/", {"draft": draft.pk}).json()["html"]
        assert "reminder, silence.</p>" in rows.partition("\n  <p class")[0], rows
