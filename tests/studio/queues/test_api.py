import pytest

from annotation.models import Queue
from memory.store.rewriting import retire_run
from tests.support.reviewing import add_recalls, failure
from tests.support.studio import api_as

QUEUES = "/api/v1/projects/airline/queues/"
SCORES = {"relevance": 1, "coverage": 2, "consistency": 3}


def test_a_program_makes_a_queue_and_works_through_it(owner, reviewer, add_run):
    skipped, rated = add_recalls(add_run(failure(1)), 2)
    add_recalls(add_run(failure(2, outcome="success")))
    wanted = {"name": "Recalls", "kind": "recalls", "filter": "outcome=failure"}
    made = api_as(owner).post(QUEUES, wanted | {"reviewers": ["owner"]})
    assert (made.status_code, made.json()["reviewers"]) == (201, ["owner"])

    api, claim = api_as(reviewer), f"/api/v1/queues/{made.json()['id']}/claim/"
    item = api.post(claim).json()["item"]
    assert item["recall"] == skipped.pk
    api.post(f"/api/v1/items/{item['id']}/skip/")
    item = api.post(claim).json()["item"]
    api.post(f"/api/v1/recalls/{rated.pk}/ratings/", SCORES)
    assert api.post(f"/api/v1/items/{item['id']}/submit/").json()["reviews"] == 1
    assert api.post(claim).json() == {"status": "skipped", "item": None, "until": None}
    assert api_as(owner).post(f"/api/v1/items/{item['id']}/submit/").status_code == 409

    (listed,) = api.get(QUEUES).json()["results"]
    assert listed == api.get(claim.removesuffix("claim/")).json()
    assert (listed["progress"]["mine"], listed["progress"]["owed"]) == (1, 1)


def test_a_queue_takes_invalid_runs_only_when_asked_and_never_an_earlier_reading(owner, add_run):
    valid, earlier = add_run(failure(1)), add_run(failure(2))
    invalid = add_run(failure(3, invalid="The grader crashed."))
    retire_run(earlier)
    for wanted, run in {"": valid, "invalid=true": invalid}.items():
        made = api_as(owner).post(QUEUES, {"name": "All", "filter": wanted}).json()
        assert [item.run for item in Queue.objects.get(pk=made["id"]).items.all()] == [run]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"filter": "outcom=failure"}, "no filter 'outcom'"),
        ({"filter": "outcome=bad"}, "cannot be used"),
        ({"reviewers": ["vi"]}, "'vi' cannot review"),
        ({"all_reviewers": False}, "Nobody would review"),
        ({"claim_minutes": 0}, "claim_minutes"),
    ],
)
def test_a_bad_queue_is_refused_with_its_cause(owner, member, add_run, fields, message):
    add_run(failure(1))
    member("vi", "viewer")
    answer = api_as(owner).post(QUEUES, {"name": "Bad"} | fields)
    assert answer.status_code == 400
    assert message in answer.text
    assert not Queue.objects.exists()
