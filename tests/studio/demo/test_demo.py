from typing import get_args

import pytest

from annotation.suggestions.ranking import rank
from memory.events import Compaction, Forgetting
from memory.findings import DETECTORS, find_all
from studio.demo import transcripts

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


@pytest.mark.parametrize("forgetting", get_args(Forgetting))
def test_each_kind_of_forgetting_is_caught_at_the_turn_where_it_happens(forgetting):
    assert any(
        finding.turn == run.answer_key["pivot_turn"]
        and DETECTORS[finding.kind].forgetting == forgetting
        for run in FAILURES
        if run.answer_key["forgetting"] == forgetting
        for finding in find_all(run.turns, run.events)
    )


def test_every_failure_has_a_finding_and_no_success_has_one():
    for run in RUNS:
        assert bool(find_all(run.turns, run.events)) == (run.outcome == "failure"), run.task_id


@pytest.mark.parametrize("run", FAILURES, ids=lambda run: run.task_id)
def test_one_of_the_first_three_suggestions_leads_to_the_scripted_mistake(run):
    suggestions = rank(run.turns, find_all(run.turns, run.events))
    leads = {turn for each in suggestions[:3] for turn in (each.turn, *each.evidence)}
    assert run.answer_key["pivot_turn"] in leads
