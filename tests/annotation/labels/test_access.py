import pytest

from annotation.kinds import Pivot, Preference
from annotation.labels.access import is_blind, labels_for, owed_count, suggestions_hidden
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label
from annotation.queues.claims import skip, submit
from annotation.queues.making import change_queue
from tests.support.reviewing import add_recalls, failure, mark, queue_of, rate, review


@pytest.fixture
def run(add_run):
    return add_run(failure(1))


def seen_by(person):
    return sorted(labels_for(person).values_list("credit", flat=True))


def test_second_reviewer_cannot_see_a_pivot_before_submitting(owner, member, run):
    ana, bo = member("ana"), member("bo")
    item = queue_of(owner, [run], reviews=2).items.get()
    review(ana, item)
    assert seen_by(bo) == []
    mark(bo, run, 4)
    assert (seen_by(bo), is_blind(bo, run), owed_count(bo, run.project)) == (["bo"], True, 1)
    submit(bo, item)
    assert (seen_by(bo), is_blind(bo, run)) == (["ana", "bo"], False)


def test_skipping_shows_nothing(owner, member, reviewer, run):
    item = queue_of(owner, [run], reviews=2).items.get()
    review(member("ana"), item)
    skip(reviewer, item)
    assert seen_by(reviewer) == []


def test_labels_of_models_and_imports_and_on_the_runs_recalls_are_hidden_too(owner, reviewer, run):
    for origin in ("model", "import"):
        save_credited_label(Pivot(), Place(run, 2), origin, origin)
    rate(owner, *add_recalls(run), 5)
    queue_of(owner, [run])
    assert seen_by(reviewer) == []
    assert seen_by(owner) == ["import", "model", "owner"]


def test_a_queue_of_recalls_hides_only_what_is_said_of_those_recalls(owner, reviewer, run):
    owed, other = add_recalls(run, 2)
    shown = {mark(owner, run, 2), rate(owner, other, 5)}
    rate(owner, owed, 5)
    save_label(owner, Preference(), Place.of_event(other, owed))
    queue_of(owner, [owed])
    assert set(labels_for(reviewer)) == shown


def test_submitting_in_one_queue_does_not_lift_the_blindness_of_another(owner, reviewer, run):
    mark(owner, run, 2)
    first, _ = queue_of(owner, [run]), queue_of(owner, [run])
    review(reviewer, first.items.get())
    assert seen_by(reviewer) == ["reviewer"]


def test_blindness_ends_when_the_item_can_no_longer_come(owner, member, reviewer, add_run):
    filled, closed = (queue_of(owner, [add_run(failure(task))]) for task in (1, 2))
    mark(owner, closed.items.get().run, 2)
    review(member("ana"), filled.items.get())
    assert seen_by(reviewer) == ["ana"]
    change_queue(owner, closed, closed=True)
    assert seen_by(reviewer) == ["ana", "owner"]


def test_an_owner_is_blind_only_when_named(owner, reviewer, member, run):
    mark(reviewer, run, 2)
    queue = queue_of(owner, [run], reviews=2)
    assert seen_by(owner) == seen_by(member("vi", "viewer")) == ["reviewer"]
    change_queue(owner, queue, [owner])
    assert seen_by(owner) == seen_by(member("outsider", None)) == []


def test_suggestions_stay_hidden_until_the_review_is_submitted(owner, reviewer, run):
    queue = queue_of(owner, [run], reviews=2)
    assert not suggestions_hidden(reviewer, run)
    change_queue(owner, queue, hide_suggestions=True)
    assert suggestions_hidden(reviewer, run)
    review(reviewer, queue.items.get())
    assert not suggestions_hidden(reviewer, run)
