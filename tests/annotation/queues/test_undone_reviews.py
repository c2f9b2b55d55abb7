import pytest

from annotation.agreement.loading import opinions_in
from annotation.agreement.report import among
from annotation.labels.access import labels_for
from annotation.labels.saving import undo, withdraw_label
from annotation.queues.claims import claim_next, skip, submit, take_back_skips
from annotation.queues.progress import progress_of
from tests.support.reviewing import add_recalls, at_once, failure, mark, queue_of, rate, review


@pytest.fixture
def run(add_run):
    return add_run(failure(1))


@pytest.fixture
def ana(member):
    return member("ana")


def counted(person, queue):
    progress = progress_of(person, [queue])[queue.pk]
    return progress.reviews, progress.mine


def pivot_agreement(owner, project):
    opinions = opinions_in(project, labels_for(owner, withdrawn_too=True))
    return among(opinions, "person").pivot


def test_an_undone_verdict_opens_its_item_again(owner, ana, run):
    queue = queue_of(owner, [run])
    review(ana, queue.items.get())
    undo(ana, run)
    assert counted(ana, queue) == (0, 0)
    assert claim_next(ana, queue).item == queue.items.get()


def test_a_withdrawn_rating_uncounts_only_its_own_recall(owner, ana, run):
    queue = queue_of(owner, add_recalls(run, 2))
    for item in queue.items.order_by("pk"):
        rating = rate(ana, item.event, 5)
        submit(ana, item)
    withdraw_label(ana, rating)
    assert [item.reviews for item in queue.items.order_by("pk")] == [1, 0]


def test_a_changed_verdict_still_counts(owner, ana, run):
    queue = queue_of(owner, [run])
    review(ana, queue.items.get())
    withdraw_label(ana, mark(ana, run, None))
    mark(ana, run, 4)
    assert counted(ana, queue) == (1, 1)


def test_a_place_that_another_took_is_not_taken_back(owner, ana, member, run):
    queue = queue_of(owner, [run])
    review(ana, queue.items.get())
    undo(ana, run)
    review(member("bo"), queue.items.get())
    mark(ana, run, 4)
    assert (queue.items.get().reviews, counted(ana, queue)) == (1, (1, 0))


def test_undoing_is_no_way_to_agree_after_seeing_the_others(owner, ana, member, project, run):
    queue = queue_of(owner, [run], reviews=2)
    review(member("bo"), item := queue.items.get(), turn=5)
    review(ana, item, turn=2)
    undo(ana, run)
    assert pivot_agreement(owner, project).count == 0

    skip(ana, item)
    take_back_skips(ana, queue)
    review(ana, item, turn=5)
    assert pivot_agreement(owner, project).exact.share == 0


@pytest.mark.django_db(transaction=True)
def test_a_review_that_is_undone_as_it_is_submitted_does_not_count(owner, ana, run):
    item = queue_of(owner, [run]).items.get()
    mark(ana, run, 2)
    at_once(lambda: submit(ana, item), lambda: undo(ana, run))
    assert counted(ana, item.queue) == (0, 0)
