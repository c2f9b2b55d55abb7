import pytest

from memory.llm.client import ChatClient, ModelError
from memory.plans.deviation import Lead, first_deviation, lead
from memory.plans.finding import find_plan
from tests.support.household import household_run
from tests.support.model_server import ModelServer

TURNS = household_run(0)
PLAN = find_plan(TURNS)


def test_the_judge_stops_at_the_first_turn_under_the_limit_and_sees_nothing_later():
    last = '```json\n{"reason": "Wrong room.", "alignment": "0.29"}\n```'
    with ModelServer('{"alignment": 1}', '{"alignment": 0.3}', last) as server:
        turn, verdict = first_deviation(ChatClient(server.spec()), TURNS, PLAN)
    assert (turn, verdict.reason) == (PLAN.turn + 3, "Wrong room.")
    prompt = server.requests[-1]["messages"][0]["content"]
    action, result = TURNS[turn].messages
    assert PLAN.text in prompt
    assert action.content in prompt
    assert result.content not in prompt


@pytest.mark.parametrize("reply", ["It looks fine.", '{"alignment": 7}', "{}"])
def test_an_unreadable_verdict_is_a_failure(reply):
    with ModelServer(reply) as server, pytest.raises(ModelError, match="no alignment"):
        first_deviation(ChatClient(server.spec()), TURNS, PLAN)


def test_the_lead_counts_late_missing_and_needless_alarms():
    runs = [(2, 7), (3, 2), (None, 4), (2, None), (None, None)]
    assert lead(runs) == Lead(deviations=3, warned=1, mean_steps=2, others=2, others_alarmed=1)
