import re

import pytest

from annotation.models import Label, Queue
from annotation.queues import claims, making
from tests.support.reviewing import add_recalls, failure, mark, queue_of, review
from tests.support.studio import signed_in

QUEUES = "/projects/airline/queues/"
FORM = {"name": "Week 1", "kind": "runs", "reviews_per_item": 2, "claim_minutes": 30}
FORM["all_reviewers"] = "on"
FINISHED = "This queue is finished"


@pytest.fixture
def runs(add_run):
    return [add_run(failure(n, outcome="success" if n == 1 else "failure")) for n in range(4)]


def make(owner, query="", **fields):
    return signed_in(owner).post(f"{QUEUES}new/?{query}", FORM | fields)


def test_a_queue_takes_the_runs_of_any_filter(owner, runs):
    assert "3 runs" in signed_in(owner).get(f"{QUEUES}new/?outcome=failure").text
    assert make(owner, "outcome=failure&q=B2").url == f"{QUEUES}{Queue.objects.get().pk}/"
    assert [item.run for item in Queue.objects.get().items.all()] == [runs[2]]


def test_a_queue_of_recalls_takes_those_of_each_runs_newest_replay(owner, runs):
    add_recalls(runs[0], 3)
    newest = add_recalls(runs[0], 2) + add_recalls(runs[3])
    make(owner, kind="recalls")
    assert [item.event for item in Queue.objects.get().items.order_by("pk")] == newest


def test_a_sample_takes_some(owner, runs):
    make(owner, sample=3)
    assert len({item.run for item in Queue.objects.get().items.all()}) == 3


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "recalls"}, "There are no recalls"),
        ({"all_reviewers": ""}, "at least one person"),
        ({"reviews_per_item": 0}, "greater than or equal to 1"),
        ({}, "at most 3 items"),
    ],
)
def test_a_queue_that_cannot_work_is_refused(owner, runs, fields, message, monkeypatch):
    monkeypatch.setattr(making, "MAX_ITEMS", 3)
    page = make(owner, **fields).text
    assert message in page
    assert 'value="Week 1"' in page
    assert not Queue.objects.exists()


def test_starting_skipping_and_submitting_each_lead_to_the_next_item(owner, reviewer, runs):
    queue, client = queue_of(owner, runs[:3]), signed_in(reviewer)
    first, second, third = queue.items.order_by("pk")
    opened = client.post(f"/queues/{queue.pk}/next/").url
    assert opened == f"/runs/{first.run_id}/?item={first.pk}"
    assert "Submit and next" in client.get(opened).text
    assert client.post(f"/items/{first.pk}/skip/").url.endswith(f"item={second.pk}")
    assert client.post(f"/items/{second.pk}/submit/").status_code == 400
    mark(reviewer, second.run, 2)
    assert client.post(f"/items/{second.pk}/submit/").url.endswith(f"item={third.pk}")


def test_error_held_and_done_are_three_different_screens(owner, member, runs, monkeypatch):
    queue, ana, client = queue_of(owner, runs[:1]), member("ana"), signed_in(member("bo"))
    client.raise_request_exception = False

    def ask():
        return client.post(f"/queues/{queue.pk}/next/", follow=True)

    with monkeypatch.context() as broken:
        broken.setattr(claims, "look_ahead", lambda *_: 1 / 0)
        error = ask()
    item = claims.claim_next(ana, queue).item
    held = ask()
    review(ana, item)
    screens = (error.text, held.text, ask().text)
    assert error.status_code == 500
    for position, words in enumerate(("Cuebook failed", "Others are holding", FINISHED)):
        assert [words in screen for screen in screens] == [n == position for n in range(3)]


def test_skipping_everything_or_doing_ones_part_is_not_finishing(owner, reviewer, runs):
    queue, client = queue_of(owner, runs[:1], reviews=2), signed_in(reviewer)
    item = queue.items.get()
    assert "Only what you skipped" in client.post(f"/items/{item.pk}/skip/", follow=True).text
    assert client.post(f"/queues/{queue.pk}/skipped/").url.endswith(f"item={item.pk}")
    mark(reviewer, item.run, 2)
    page = client.post(f"/items/{item.pk}/submit/", follow=True).text
    assert "You have done your part" in page
    assert "cannot finish yet" in page
    assert FINISHED not in page


def test_a_review_that_comes_too_late_says_so(owner, member, reviewer, runs):
    item = queue_of(owner, runs[:1]).items.get()
    review(member("ana"), item)
    mark(reviewer, item.run, 3)
    page = signed_in(reviewer).post(f"/items/{item.pk}/submit/", follow=True).text
    assert "Others have taken this item" in page


def test_asking_for_more_reviews_opens_a_finished_queue(owner, reviewer, runs):
    queue, client = queue_of(owner, runs[:1]), signed_in(owner)
    review(reviewer, queue.items.get())
    assert "✓ finished" in client.get(QUEUES).text
    client.post(f"{QUEUES}{queue.pk}/edit/", FORM | {"reviewers": [owner.pk]})
    assert "1 item left for you" in client.get(f"{QUEUES}{queue.pk}/").text


def test_closing_opening_and_deleting_keep_the_labels(owner, reviewer, runs):
    queue, client = queue_of(owner, runs), signed_in(owner)
    review(reviewer, queue.items.first())
    assert "is closed" in client.post(f"/queues/{queue.pk}/close/", follow=True).text
    assert "is closed" not in client.post(f"/queues/{queue.pk}/open/", follow=True).text
    assert "No queues yet" in client.post(f"/queues/{queue.pk}/delete/", follow=True).text
    assert Label.objects.get().body is not None


def test_an_owner_takes_part_only_by_choice(owner, runs):
    assert not signed_in(owner).get(f"{QUEUES}new/").context["form"]["reviewers"].value()


def test_the_reviews_of_somebody_who_left_help_a_queue_to_finish(owner, member, runs):
    ana, bo = member("ana"), member("bo")
    queue = queue_of(owner, runs[:2], reviews=2, all_reviewers=False, reviewers=[ana, bo])
    first, second = queue.items.all()

    def page_with(*people):
        making.change_queue(owner, queue, reviewers=people)
        return signed_in(owner).get(f"{QUEUES}{queue.pk}/").text

    review(ana, first)
    assert "cannot finish yet: 1 item would" in page_with(bo)
    assert "cannot finish yet: 2 items would" in page_with(ana)
    review(ana, second)
    assert "cannot finish" not in page_with(bo)


def test_a_stale_page_does_not_revert_another_owners_change(owner, runs):
    queue, client = queue_of(owner, runs), signed_in(owner)
    address = f"{QUEUES}{queue.pk}/edit/"
    stamp = dict(re.findall(r'name="(\w*stamp\w*)" value="(.*?)"', client.get(address).text))
    making.change_queue(owner, queue, name="Theirs")
    client.post(address, FORM | stamp)
    assert Queue.objects.get().name == "Theirs"
