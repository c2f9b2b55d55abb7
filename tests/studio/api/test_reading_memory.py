import pytest

from tests.support.bookings import FORGETFUL_TURN, booking
from tests.support.studio import api_as


@pytest.fixture
def api(reviewer):
    return api_as(reviewer)


def test_memory_is_of_the_newest_replay_and_cites_only_earlier_turns(api, add_run):
    add_run(booking(), replay=True, trigger_tokens=64_000)
    run = add_run(booking(), replay=True)

    memory = api.get(f"/api/v1/runs/{run.pk}/memory/").json()

    assert memory["replay"]["trigger_tokens"] == 400
    assert memory["pages"][0]["first_turn"] == 1
    assert "ada_4417" in memory["pages"][0]["cue"]
    assert {type(event["text"]) for event in memory["interventions"]} == {str, type(None)}
    assert {event["origin"] for event in memory["recalls"]} == {"replayed"}
    for event in memory["pages"] + memory["recalls"] + memory["interventions"]:
        assert all(cited < event["turn"] for cited in event["cites"])


def test_an_earlier_replay_can_still_be_read(api, add_run):
    first = add_run(booking(), replay=True, trigger_tokens=64_000).replays.get()
    run = add_run(booking(), replay=True)

    assert api.get(f"/api/v1/runs/{run.pk}/memory/?replay={first.pk}").json()["pages"] == []


@pytest.mark.parametrize("policy", ["sam", "recent-k", "discard-tool", "summary"])
def test_a_context_needs_no_replay_keeps_the_opening_and_fits(api, add_run, policy):
    run = add_run(booking())

    answer = api.get(f"/api/v1/runs/{run.pk}/context/?turn=11&policy={policy}&tokens=300").json()

    text = " ".join(message["content"] for message in answer["messages"])
    assert answer["tokens"] <= 300
    assert "quiet room in Porto" in text
    assert "balance too low" not in text


@pytest.mark.parametrize("replayed", [True, False])
def test_an_asked_recall_is_stored_and_can_be_rated(api, add_run, replayed):
    run = add_run(booking(), replay=replayed)
    question = {"turn": FORGETFUL_TURN, "intent": "What is the card's balance?"}

    recall = api.post(f"/api/v1/runs/{run.pk}/recalls/", question).json()
    scores = {"relevance": 10, "coverage": 0, "consistency": 7, "correction": "It holds 35."}
    rating = api.post(f"/api/v1/recalls/{recall['id']}/ratings/", scores)

    assert "35" in recall["text"]
    assert (recall["origin"], recall["generated"]) == ("asked", False)
    assert recall in api.get(f"/api/v1/runs/{run.pk}/memory/").json()["recalls"]
    assert rating.status_code == 201
    assert rating.json().items() >= scores.items()


def test_an_asked_recall_cannot_see_the_turns_from_its_own_on(api, add_run):
    run = add_run(booking(), replay=True)

    question = {"turn": 4, "intent": "What is the price of room RM7107?"}
    recall = api.post(f"/api/v1/runs/{run.pk}/recalls/", question).json()

    assert "97" not in recall["text"]
    assert all(cited < 4 for cited in recall["cites"])


@pytest.mark.parametrize(
    "query", ["turn=99", "turn=-1", "turn=x", "", "turn=1&policy=best", "turn=1&tokens=-5"]
)
def test_a_context_that_cannot_be_made_is_refused(api, add_run, query):
    assert api.get(f"/api/v1/runs/{add_run(booking()).pk}/context/?{query}").status_code == 400
