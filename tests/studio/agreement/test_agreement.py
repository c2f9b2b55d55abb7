import random

import krippendorff
import pytest

from annotation.agreement.adjudication import settle
from annotation.kinds import CRITERIA, Pivot, Rating
from annotation.labels.categories import set_categories
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, withdraw_label
from annotation.models import Category
from annotation.queues.claims import submit
from tests.support.reviewing import add_recalls, failure, mark, queue_of, rate, review
from tests.support.studio import api_as, signed_in

ADDRESS = "/api/v1/projects/airline/agreement/"
PAGE = "/projects/airline/agreement/"


@pytest.fixture
def run(add_run):
    return add_run(failure(1))


@pytest.fixture
def pair(member):
    return member("ana"), member("bo")


def agreement(person, **query):
    answer = api_as(person).get(ADDRESS, query)
    assert answer.status_code == 200
    return answer.json()


def test_ratings_given_through_the_api_get_krippendorffs_alpha(owner, member, run):
    recalls, chance = add_recalls(run, 12), random.Random(5)
    table = {name: [] for name in CRITERIA}
    for position, client in enumerate(api_as(member(name)) for name in "abc"):
        for name in CRITERIA:
            table[name].append([float("nan")] * 12)
        for index, recall in list(enumerate(recalls))[position:]:
            scores = {name: min(10, index // 2 + chance.randint(0, 4)) for name in CRITERIA}
            assert client.post(f"/api/v1/recalls/{recall.pk}/ratings/", scores).status_code == 201
            for name in CRITERIA:
                table[name][position][index] = scores[name]
    found, page = agreement(owner), signed_in(owner).get(PAGE).text
    for name in CRITERIA:
        expected = krippendorff.alpha(table[name], level_of_measurement="interval")
        assert (found[name]["alpha"], found[name]["count"]) == (pytest.approx(expected), 11)
        assert found[name]["interval"][0] < expected < found[name]["interval"][1]
        assert f"α {expected:.2f}" in page


def test_with_no_labels_there_is_a_message_and_no_number(owner):
    found = agreement(owner)
    assert (found["relevance"]["alpha"], found["pivot"]["exact"]["share"]) == (None, None)
    assert found["pivot"]["message"] == "Nothing has been labelled twice yet."
    assert "Go to the queues" in signed_in(owner).get(PAGE).text


def test_k_says_how_near_two_pivots_must_be(owner, pair, run):
    mark(pair[0], run, 1)
    mark(pair[1], run, 4)
    assert [agreement(owner, k=k)["pivot"]["within_k"]["share"] for k in (2, 3)] == [0, 1]
    assert api_as(owner).get(ADDRESS, {"k": "-1"}).status_code == 400


def test_withdrawn_and_final_labels_are_no_opinions(owner, pair, run):
    mark(pair[0], run, 2)
    withdraw_label(pair[1], mark(pair[1], run, 2))
    settle(owner, Pivot(), Place(run, 2))
    assert agreement(owner)["pivot"]["count"] == 0


def test_a_change_made_after_seeing_the_others_does_not_count(owner, pair, run):
    (ana, bo), item = pair, queue_of(owner, [run], reviews=2).items.get()
    review(ana, item, turn=2)
    review(bo, item, turn=5)
    withdraw_label(bo, mark(bo, run, 5))
    mark(bo, run, 2)
    pivot = agreement(owner)["pivot"]
    assert (pivot["count"], pivot["exact"]["share"]) == (1, 0)


def test_a_change_made_before_anybody_else_spoke_counts(owner, pair, run):
    (ana, bo), item = pair, queue_of(owner, [run], reviews=2).items.get()
    review(ana, item, turn=5)
    mark(ana, run, 2)
    review(bo, item, turn=2)
    assert agreement(owner)["pivot"]["exact"]["share"] == 1


def test_a_blind_reviewer_is_told_that_the_totals_are_partial(owner, pair, reviewer, run):
    item = queue_of(owner, [run], reviews=3).items.get()
    for person in pair:
        review(person, item)
    found = agreement(reviewer)
    assert (found["pivot"]["count"], found["against_people"], found["hidden_items"]) == (0, [], 1)
    assert "are left out here" in signed_in(reviewer).get(PAGE).text


def test_a_queue_narrows_it_to_that_queues_items(owner, pair, run, add_run):
    recalls, runs = add_recalls(run, 3), [run, add_run(failure(2))]
    for person in pair:
        for each in runs:
            mark(person, each, 2)
        for score, recall in enumerate(recalls):
            rate(person, recall, score)
    of_runs = agreement(owner, queue=queue_of(owner, runs[1:]).pk)
    of_recalls = agreement(owner, queue=queue_of(owner, recalls[:2]).pk)
    assert (of_runs["pivot"]["count"], of_runs["relevance"]["count"]) == (1, 0)
    assert (of_recalls["pivot"]["count"], of_recalls["relevance"]["count"]) == (0, 2)


def test_a_queue_of_runs_leaves_out_the_ratings_of_their_recalls(owner, pair, run):
    of_runs, of_recalls = queue_of(owner, [run], 2), queue_of(owner, add_recalls(run), 2)
    for score, person in enumerate(pair):
        review(person, of_runs.items.get())
        rate(person, of_recalls.items.get().event, score * 9)
        submit(person, of_recalls.items.get())
    found = [agreement(owner, queue=queue.pk) for queue in (of_runs, of_recalls)]
    assert [(f["pivot"]["count"], f["relevance"]["count"]) for f in found] == [(1, 0), (0, 1)]
    assert signed_in(owner).get(PAGE, {"queue": of_runs.pk}).context["disputes"] == []


def test_two_queues_of_the_same_recall_each_have_their_own_reviewers(owner, member, run):
    [recall] = add_recalls(run)
    items = {names: queue_of(owner, [recall], 3).items.get() for names in ("ab", "cd")}
    for names, item in items.items():
        for person in map(member, names):
            rate(person, recall, 5)
            submit(person, item)
    rate(owner, recall, 5)
    for names, item in items.items():
        found = agreement(owner, queue=item.queue_id)["against_people"]
        assert [each["name"] for each in found] == list(names)


def test_a_renamed_category_is_shown_by_its_new_name(owner, project, pair, run):
    mark(pair[0], run, 2, category="fact")
    mark(pair[1], run, 2, category="repeat")
    set_categories(owner, project, [Category("fact", "Overlooked")])
    page = signed_in(owner).get(PAGE).text
    assert "turn 2, Overlooked" in page
    assert "turn 2, Repeat" in page


def test_a_filter_of_the_list_narrows_it_and_is_shown(owner, pair, run):
    for person in pair:
        mark(person, run, 2)
    assert agreement(owner, outcome="success")["pivot"]["count"] == 0
    assert "Outcome: success" in signed_in(owner).get(PAGE, {"outcome": "success"}).text


def test_the_model_assessor_is_shown_against_people(owner, reviewer, run):
    for score, recall in enumerate(add_recalls(run, 3)):
        rate(reviewer, recall, score, score, score)
        rating = Rating(**dict.fromkeys(CRITERIA, score + 2))
        save_credited_label(rating, Place.of_event(recall), "model", "tiny")
    found = agreement(owner)
    model = next(each for each in found["against_people"] if each["origin"] == "model")
    expected = krippendorff.alpha([[0, 1, 2], [2, 3, 4]], level_of_measurement="interval")
    assert (model["offset"], model["agreement"]["coverage"]["alpha"]) == (
        2,
        pytest.approx(expected),
    )
    assert found["coverage"]["count"] == 0
    assert "tiny against people" in signed_in(owner).get(PAGE).text
