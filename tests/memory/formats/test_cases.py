"""Small logs in the shapes of many producers, each with its right reading."""

import json

import pytest

from memory.formats import Found, read_path
from tests.support.corpus import CORPUS

pytestmark = pytest.mark.corpus

CASES = CORPUS.parent / "cases" / "logs"
LISTED = CASES / "expected.json"
EXPECTED = json.loads(LISTED.read_text()) if LISTED.exists() else []


def totals(runs):
    messages = [message for run in runs for turn in run.turns for message in turn.messages]
    return {
        "runs": len(runs),
        "turns": sum(len(run.turns) - 1 for run in runs),
        "tool_calls": sum(len(turn.tool_calls) for run in runs for turn in run.turns),
        "tool_results": sum(message.role == "tool" for message in messages),
        "errors": sum(message.is_error for message in messages),
        "successes": sum(run.outcome == "success" for run in runs),
        "failures": sum(run.outcome == "failure" for run in runs),
        "incomplete": sum(bool(run.incomplete) for run in runs),
        "prompt_tokens": sum(run.usage.prompt_tokens for run in runs if run.usage),
    }


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])
def test_each_case_is_read_rightly_or_refused_truthfully(case):
    results = list(read_path(CASES / case["file"]))
    runs = [result.transcript for result in results if isinstance(result, Found)]
    if not runs and case.get("may_refuse"):
        [refusal] = results
        assert "conversation" in refusal.reason
        assert "seems to be" in refusal.reason
        return
    assert len(runs) == len(results), results
    found, case = totals(runs), {"incomplete": 0} | case
    assert {key: found[key] for key in found.keys() & case.keys()} == {
        key: case[key] for key in found.keys() & case.keys()
    }, [run.incomplete for run in runs]
    messages = [message for run in runs for turn in run.turns for message in turn.messages]
    said = "\n".join(message.text for message in messages)
    assert case["needle"] in said
    assert case.get("absent", "\0") not in said
    assert any(case.get("reasoning", "") in message.reasoning for message in messages)
    answers = {message.call_id: message.content for message in messages}
    calls = [call for message in messages for call in message.tool_calls]
    for argument, result in case.get("pairs", ()):
        assert [answers[call.id] for call in calls if argument in call.arguments_text] == [result]
