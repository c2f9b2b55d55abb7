import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.kinds import Pivot
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label, withdraw_label
from annotation.models import Item, Queue
from annotation.suggestions import lessons
from annotation.suggestions.lessons import fold_of
from annotation.suggestions.project import (
    HitRate,
    hit_rate,
    suggestions_for,
)
from annotation.suggestions.refresh import refresh
from memory.store.outcomes import set_outcome
from memory.store.turns import append_messages
from tests.support.turns import calls, says, transcript_of, user


@pytest.fixture
def booking(add_run):
    """Out of the box its turn 2 ranks first."""

    def add(task, seat="C12", padding=0, **fields):
        steps = [calls("get_seats", "A12, C12"), calls("add_bag"), calls("change_seat", seat=seat)]
        steps += [calls("get_status", str(number)) for number in range(padding)]
        return add_run(transcript_of(user(f"Task {task}."), *steps, task_id=str(task), **fields))

    return add


@pytest.fixture
def target(booking):
    return booking("target")


@pytest.fixture
def others(booking, target):
    runs = [booking(number) for number in range(6)]
    return [run for run in runs if fold_of(run) != fold_of(target)]


def best(person, run):
    return suggestions_for(person, run)[0].turn


def queue_of(runs, **fields):
    queue = Queue.objects.create(
        project=runs[0].project, name="Failures", reviews_per_item=2, all_reviewers=True, **fields
    )
    Item.objects.bulk_create(Item(queue=queue, run=run) for run in runs)


def test_labels_on_other_tasks_teach_the_ranker_until_they_are_withdrawn(reviewer, target, others):
    assert best(reviewer, target) == 2
    labels = [save_label(reviewer, Pivot(), Place(run, 3)) for run in others]
    assert best(reviewer, target) == 3
    for label in labels:
        withdraw_label(reviewer, label)
    assert best(reviewer, target) == 2


def test_labels_on_the_run_or_its_task_never_change_its_suggestions(reviewer, booking, target):
    before = suggestions_for(reviewer, target)
    save_credited_label(Pivot(), Place(target, 3), "import", "A published team")
    save_label(reviewer, Pivot(), Place(booking("target", attempt="2"), 3))
    assert suggestions_for(reviewer, target) == before


def test_labels_that_a_reviewer_is_blind_to_do_not_reach_their_suggestions(
    owner, reviewer, target, others
):
    queue_of(others)
    for run in others:
        save_label(owner, Pivot(), Place(run, 3))
    assert best(owner, target) == 3
    assert best(reviewer, target) == 2
    assert hit_rate(reviewer, target.project).labels == 0


def test_a_queue_can_hide_suggestions_from_its_reviewers(owner, reviewer, target):
    queue_of([target], hide_suggestions=True)
    assert suggestions_for(reviewer, target) == []
    assert suggestions_for(owner, target)
    save_label(reviewer, Pivot(), Place(target, 2))
    assert hit_rate(reviewer, target.project).labels == 0


def test_an_adjudicators_pivot_stands_for_those_that_it_settles(owner, reviewer, target):
    save_label(reviewer, Pivot(), Place(target, 3))
    save_label(owner, Pivot(), Place(target, 2), final=True)
    assert hit_rate(owner, target.project) == HitRate(labels=1, first=1, top_three=1, accepted=0)


def test_the_hit_rate_gives_no_credit_for_labels_that_were_learned(member, owner, target):
    for name in "abcdef":
        save_label(member(name), Pivot(), Place(target, 3), from_suggestion=name == "a")
    assert hit_rate(owner, target.project) == HitRate(labels=6, first=0, top_three=6, accepted=1)


def test_suggestions_follow_a_new_success_and_a_run_that_grows(owner, booking, target):
    other = booking("target", seat="A12", attempt="2")
    assert best(owner, target) == 2
    set_outcome(other, "success", owner)
    assert best(owner, target) == 3
    append_messages(target, says("A last word."))
    assert len(suggestions_for(owner, target)) == 4


def test_a_long_run_takes_no_more_queries_than_a_short_one(reviewer, booking, others):
    for run in others:
        save_label(reviewer, Pivot(), Place(run, 3))

    def queries(run):
        refresh([run.pk])
        run.refresh_from_db()
        suggestions_for(reviewer, run)
        with CaptureQueriesContext(connection) as captured:
            suggestions_for(reviewer, run)
        return len(captured)

    assert queries(booking("long", padding=300)) == queries(booking("short")) <= 9


def test_learning_keeps_to_the_newest_labels_and_passes_over_a_huge_run(
    monkeypatch, owner, booking, others
):
    monkeypatch.setattr(lessons, "MAX_LABELS", 3)
    monkeypatch.setattr(lessons, "ID_STRIDE", 1)
    monkeypatch.setattr(lessons, "MAX_RUN_TURNS", 10)
    for run in (*others, booking("huge", padding=20)):
        save_label(owner, Pivot(), Place(run, 3))
    assert set(lessons.lessons(owner, others[0].project).labels) == set(others[-2:])
