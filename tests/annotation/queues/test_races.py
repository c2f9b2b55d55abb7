"""Real threads, each with its own connection to the database that the test run uses."""

from functools import partial

import pytest

from annotation.models import Claim
from annotation.queues.access import get_item, get_queue
from annotation.queues.claims import claim_next, submit
from memory.errors import Conflict
from tests.support.reviewing import at_once, expire_claims, failure, mark, queue_of, review
from tests.support.studio import api_as

pytestmark = pytest.mark.django_db(transaction=True)


def test_simultaneous_requests_for_a_single_review_get_different_items(owner, member, add_run):
    runs = [add_run(failure(task)) for task in range(4)]
    clients = [api_as(member(name)) for name in "abcdef"]
    for _ in range(3):
        address = f"/api/v1/queues/{queue_of(owner, runs).pk}/claim/"
        answers = [got.json() for got in at_once(*(partial(c.post, address) for c in clients))]
        given = [answer["item"]["run"] for answer in answers if answer["item"]]
        assert sorted(given) == [run.pk for run in runs]
        assert [answer["status"] for answer in answers if not answer["item"]] == ["held"] * 2


def test_a_team_at_full_speed_gives_each_item_exactly_its_reviews(owner, member, add_run):
    queue = queue_of(owner, [add_run(failure(task)) for task in range(6)], reviews=2)

    def work(reviewer):
        own = get_queue(reviewer, queue.pk)
        while item := claim_next(reviewer, own).item:
            review(reviewer, item)

    assert at_once(*(partial(work, member(name)) for name in "abcd")) == [None] * 4
    assert [item.reviews for item in queue.items.all()] == [2] * 6
    assert [claim.state for claim in Claim.objects.all()] == ["submitted"] * 12


def test_of_those_who_submit_the_last_review_at_once_one_counts(owner, member, add_run):
    run, people = add_run(failure(1)), [member(name) for name in "abcd"]
    queue = queue_of(owner, [run])
    for person in people:
        item = claim_next(person, queue).item
        mark(person, run, 2)
        expire_claims()
    results = at_once(*(partial(submit, person, get_item(person, item.pk)) for person in people))
    assert [isinstance(result, Conflict) for result in results].count(False) == 1
    assert queue.items.get().reviews == 1


def test_a_double_click_submits_once(owner, reviewer, add_run):
    queue = queue_of(owner, [add_run(failure(1))], reviews=3)
    item = claim_next(reviewer, queue).item
    mark(reviewer, item.run, 2)
    at_once(*(partial(submit, reviewer, get_item(reviewer, item.pk)) for _ in range(3)))
    assert queue.items.get().reviews == 1
