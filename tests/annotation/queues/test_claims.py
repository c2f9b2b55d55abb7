import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.labels.access import labels_for
from annotation.queues import making
from annotation.queues.access import get_queue
from annotation.queues.claims import claim_next, skip, submit, take_back_skips
from annotation.queues.progress import QueueProgress, ReviewerProgress, progress_of, shares_of
from memory.errors import Conflict, Forbidden, NotFound, Refused
from tests.support.reviewing import (
    add_recalls,
    expire_claims,
    failure,
    mark,
    queue_of,
    rate,
    review,
)


@pytest.fixture
def runs(add_run):
    return [add_run(failure(task)) for task in range(3)]


@pytest.fixture
def ana(member):
    return member("ana")


@pytest.fixture
def bo(member):
    return member("bo")


def test_asking_again_gives_the_same_item_for_longer(owner, ana, runs):
    queue = queue_of(owner, runs)
    first, again = claim_next(ana, queue), claim_next(ana, queue)
    assert first.item.run == runs[0]
    assert again.item == first.item
    assert again.until > first.until


def test_an_item_goes_to_as_many_reviewers_as_it_asks_for(owner, member, runs):
    queue = queue_of(owner, runs, reviews=2)
    given = [claim_next(member(name), queue).item.run for name in "abcde"]
    assert given == [runs[0], runs[0], runs[1], runs[1], runs[2]]


def test_nobody_gets_an_item_twice(owner, ana, runs):
    queue, seen = queue_of(owner, runs, reviews=2), []
    while item := claim_next(ana, queue).item:
        review(ana, item)
        submit(ana, item)
        seen.append(item.run)
    assert seen == runs
    assert [item.reviews for item in queue.items.all()] == [1, 1, 1]


def test_an_abandoned_claim_expires_and_its_holder_keeps_their_label(owner, ana, bo, runs):
    queue = queue_of(owner, runs[:1])
    item = claim_next(ana, queue).item
    assert claim_next(bo, queue).state == "held"
    expire_claims()
    assert claim_next(bo, queue).item == item
    with pytest.raises(Conflict, match="labels are kept"):
        review(ana, item)
    assert labels_for(ana).get().author == ana


def test_an_expired_claim_will_do_if_nobody_took_its_place(owner, ana, runs):
    queue = queue_of(owner, runs[:1])
    item = claim_next(ana, queue).item
    expire_claims()
    review(ana, item)
    assert claim_next(ana, queue).state == "done"


def test_held_skipped_waiting_and_done_are_told_apart(owner, ana, bo, member, runs):
    queue, cy = queue_of(owner, runs[:1], reviews=2), member("cy")
    item = claim_next(ana, queue).item
    until = claim_next(bo, queue).until
    review(ana, item)
    assert claim_next(cy, queue) == ("held", None, until)
    assert claim_next(ana, queue).state == "waiting"
    skip(bo, item)
    assert claim_next(bo, queue).state == "skipped"
    review(cy, claim_next(cy, queue).item)
    assert {claim_next(each, queue).state for each in (ana, bo, cy)} == {"done"}


def test_a_skip_frees_the_item_and_can_be_taken_back(owner, ana, bo, runs):
    queue = queue_of(owner, runs[:2])
    skip(ana, claim_next(ana, queue).item)
    review(ana, claim_next(ana, queue).item)
    skip(bo, claim_next(bo, queue).item)
    take_back_skips(ana, queue)
    assert claim_next(ana, queue).item.run == runs[0]


def test_skipping_does_not_undo_a_submitted_review(owner, ana, runs):
    queue = queue_of(owner, runs[:1], reviews=2)
    review(ana, item := claim_next(ana, queue).item)
    skip(ana, item)
    assert claim_next(ana, queue).state == "waiting"


def test_a_run_needs_a_verdict_of_ones_own(owner, ana, bo, runs):
    item = claim_next(ana, queue_of(owner, runs)).item
    mark(bo, item.run, 2)
    with pytest.raises(Refused, match="needs your verdict"):
        submit(ana, item)
    review(ana, item, turn=None)


def test_a_recall_needs_its_own_rating(owner, ana, runs):
    first, second = add_recalls(runs[0], 2)
    item = claim_next(ana, queue_of(owner, [first, second])).item
    rate(ana, second, 7)
    with pytest.raises(Refused, match="not rated this recall"):
        submit(ana, item)
    rate(ana, first, 7)
    submit(ana, item)


def test_only_those_who_take_part_can_claim(owner, ana, bo, member, runs):
    queue = queue_of(owner, runs, reviewers=[ana], all_reviewers=False)
    assert claim_next(ana, queue).item
    for person in (bo, owner, member("vi", "viewer")):
        with pytest.raises(Forbidden):
            claim_next(person, queue)


def test_a_reviewer_who_is_taken_off_frees_their_item(owner, ana, bo, runs):
    queue = queue_of(owner, runs[:1])
    item = claim_next(ana, queue).item
    making.change_queue(owner, queue, [bo], all_reviewers=False)
    assert claim_next(bo, queue).item == item


def test_a_closed_or_deleted_queue_says_so(owner, ana, runs):
    queue = queue_of(owner, runs)
    making.change_queue(owner, queue, closed=True)
    with pytest.raises(Refused, match="is closed"):
        claim_next(ana, queue)
    making.delete_queue(owner, get_queue(owner, queue.pk))
    with pytest.raises(NotFound, match="was deleted"):
        claim_next(ana, queue)


def test_progress_counts_reviews_and_each_persons_share(owner, ana, bo, runs):
    queue = queue_of(owner, runs, reviews=2)
    first, second, third = queue.items.order_by("pk")
    for reviewer, item in ((ana, first), (bo, first), (ana, second)):
        review(reviewer, item)
    skip(bo, third)
    assert progress_of(bo, [queue])[queue.pk] == QueueProgress(
        items=3, finished=1, reviews=3, reviews_wanted=6, mine=1, owed=2
    )
    assert shares_of(queue) == [
        ReviewerProgress("ana", True, 2, 0),
        ReviewerProgress("bo", True, 1, 1),
    ]


def test_the_next_item_reads_no_turns_and_no_more_in_a_longer_queue(owner, ana, runs):
    def queries_of(queue):
        with CaptureQueriesContext(connection) as captured:
            claim_next(ana, queue)
        return [query["sql"] for query in captured]

    short, long = queries_of(queue_of(owner, runs[:1])), queries_of(queue_of(owner, runs * 100))
    assert len(short) == len(long)
    assert not [sql for sql in long if "store_storedturn" in sql or "store_run" in sql]
