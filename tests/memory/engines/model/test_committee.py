import pytest

from memory.engines.model.committee import Reference, assess, write_references
from memory.llm.client import ChatClient, ModelError
from memory.state.pages import RawPage
from tests.support.model_server import Answer, ModelServer
from tests.support.turns import calls, turns_of, user

TURNS = turns_of(user("Deploy"), calls("read", "port: 81"), calls("read", "host: db1"))
PAGES = [RawPage(1, TURNS[1:2]), RawPage(2, TURNS[2:3])]


def test_each_member_folds_over_the_same_pages_and_one_may_fail():
    def member(request):
        prompt = request["messages"][1]["content"]
        if request["model"] == "broken":
            return Answer("")
        if "port: 81" in prompt:
            return f"{request['model']} saw port 81"
        assert f"{request['model']} saw port 81" in prompt
        return f"{request['model']}: db1:81"

    with ModelServer(then=member) as server:
        committee = [ChatClient(server.spec(model=name)) for name in ("a", "broken", "b")]
        references = write_references(committee, "Where is it served?", PAGES)
    assert references == [Reference("a", "a: db1:81"), Reference("b", "b: db1:81")]


def test_committee_that_writes_nothing_is_an_error():
    with ModelServer(then=Answer("")) as server, pytest.raises(ModelError, match="No member"):
        write_references([ChatClient(server.spec())], "Where?", PAGES)


def test_assessor_sees_pages_and_references_but_no_authors():
    scores = (
        '```json\n{"reason": "No host.", "relevance": 9, "coverage": "5", "consistency": 10}\n```'
    )
    with ModelServer(scores) as server:
        references = [Reference("famous-model", "db1:81")]
        assessment = assess(ChatClient(server.spec()), "Where?", PAGES, references, "Port 81.")
    assert (assessment.coverage, assessment.reward) == (5, pytest.approx(0.8))
    prompt = server.requests[0]["messages"][1]["content"]
    assert all(text in prompt for text in ("host: db1", "db1:81", "Port 81.", "Where?"))
    assert "famous-model" not in prompt


@pytest.mark.parametrize(
    "reply",
    ["Quite good.", '{"relevance": 9}', '{"relevance": 11, "coverage": 5, "consistency": 5}'],
)
def test_unreadable_scores_are_an_error_and_never_zero(reply):
    with ModelServer(reply) as server, pytest.raises(ModelError, match="three scores"):
        assess(ChatClient(server.spec()), "Where?", PAGES, [], "Port 81.")
