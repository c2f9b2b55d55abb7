import pytest

from memory.store.models import StoredEvent
from tests.support.bookings import FORGETFUL_TURN, booking
from tests.support.studio import api_as


@pytest.fixture
def api(reviewer):
    return api_as(reviewer)


@pytest.fixture
def run(add_run):
    return f"/api/v1/runs/{add_run(booking(), replay=True).pk}"


def test_a_pivot_needs_only_its_turn_and_says_who_marked_it(api, run):
    assert api.post(f"{run}/pivots/", {"turn": 3}).status_code == 201

    (pivot,) = api.get(f"{run}/pivots/").json()["results"]
    assert (pivot["turn"], pivot["origin"], pivot["credit"]) == (3, "person", "reviewer")


def test_posting_again_replaces_a_pivot_unless_the_version_is_stale(api, run):
    api.post(f"{run}/pivots/", {"turn": 3, "note": "first"})
    api.post(f"{run}/pivots/", {"turn": 3, "note": "second", "category": "fact"})

    assert api.post(f"{run}/pivots/", {"turn": 3, "version": 1}).status_code == 409
    (pivot,) = api.get(f"{run}/pivots/").json()["results"]
    assert (pivot["note"], pivot["category"], pivot["version"]) == ("second", "fact", 2)


def test_any_kind_of_label_is_saved_and_withdrawn(api, run):
    page = StoredEvent.objects.filter(kind="page").first()
    sent = {"kind": "cue_verdict", "event": page.pk, "body": {"verdict": "bad"}}

    label = api.post(f"{run}/labels/", sent).json()
    assert [label] == api.get(f"{run}/labels/").json()["results"]

    assert api.delete(f"/api/v1/labels/{label['id']}/").status_code == 204
    assert api.get(f"{run}/labels/").json()["results"] == []


@pytest.mark.parametrize("score", [-1, 11, 2.5, "high", None, True])
def test_a_score_off_the_scale_is_refused(api, run, score):
    ratings = f"/api/v1/recalls/{StoredEvent.objects.filter(kind='recall').first().pk}/ratings/"

    answer = api.post(ratings, {"relevance": score, "coverage": 5, "consistency": 5})

    assert answer.status_code == 400
    assert "relevance" in answer.json()["detail"]
    assert api.get(ratings).json()["results"] == []


@pytest.mark.parametrize("body", [b"[]", b"{", b"\xff", b'{"turn": NaN}', b"[" * 100_000], ids=len)
def test_a_body_that_is_no_label_gets_400(api, run, body):
    assert api.post(f"{run}/pivots/", body, content_type="application/json").status_code == 400


def test_suggestions_come_best_first_with_reasons_and_are_no_labels(api, run):
    suggestions = api.get(f"{run}/suggestions/").json()["results"]

    scores = [suggestion["score"] for suggestion in suggestions]
    assert scores == sorted(scores, reverse=True)
    assert FORGETFUL_TURN in [suggestion["turn"] for suggestion in suggestions[:3]]
    assert all(suggestion["reason"] for suggestion in suggestions)
    assert api.get(f"{run}/labels/").json()["results"] == []
