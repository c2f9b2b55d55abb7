import pytest
from django.utils import timezone
from rest_framework.test import APIClient

from memory.store.models import Run
from tests.support.bookings import booking
from tests.support.studio import api_as
from tests.support.turns import calls, says, transcript_of, user


@pytest.fixture
def api(reviewer):
    return api_as(reviewer)


def test_runs_are_filtered_by_project_outcome_and_words(api, add_run):
    add_run(booking("Ada"))
    add_run(booking("Grace"))
    add_run(booking("Edsger", "success"))

    def tasks(query):
        return [run["task_id"] for run in api.get(f"/api/v1/runs/?{query}").json()["results"]]

    assert tasks("project=airline") == tasks("project=&outcome=&q=") == ["Ada", "Grace", "Edsger"]
    assert tasks("project=Airline&outcome=failure") == ["Ada", "Grace"]
    assert tasks("outcome=failure&q=I+am+grace") == ["Grace"]


def test_rows_that_share_a_timestamp_are_each_on_exactly_one_page(api, add_run):
    stored = [add_run(transcript_of(user(f"Task {n}"), says("Done"))).pk for n in range(120)]
    Run.objects.update(started_at=timezone.now())

    seen, url = [], "/api/v1/runs/?limit=50"
    while url:
        page = api.get(url).json()
        seen += [run["id"] for run in page["results"]]
        url = page["next"]

    assert seen == stored


def test_turns_come_in_full_with_every_digit(api, add_run):
    steps = user("Go"), calls("get", "x" * 300_000, saying="Looking.", id=9007199254740995)
    run = add_run(transcript_of(*steps))

    opening, turn = api.get(f"/api/v1/runs/{run.pk}/turns/").json()["results"]

    call, result = turn["messages"]
    assert (opening["number"], turn["number"]) == (0, 1)
    assert call["content"] == "Looking."
    assert call["tool_calls"][0]["arguments"] == {"id": 9007199254740995}
    assert len(result["content"]) == 300_000


def test_a_corrected_outcome_keeps_its_history(api, add_run):
    run = add_run(booking())

    answer = api.patch(f"/api/v1/runs/{run.pk}/", {"outcome": "success"})

    assert answer.json()["outcome"] == "success"
    assert list(run.outcome_changes.values_list("before", "after")) == [("failure", "success")]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("runs/?outcome=great", 400, "outcome"),
        ("runs/?limit=-1", 400, "limit"),
        ("runs/?project=elsewhere", 404, "elsewhere"),
        (f"runs/{10**30}/turns/", 404, "no run"),
    ],
)
def test_a_bad_request_is_answered_with_its_cause(api, path, status, cause):
    answer = api.get(f"/api/v1/{path}")

    assert answer.status_code == status
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Bearer é", "Basic YTpi"])
def test_no_valid_token_gets_401(db, header):
    assert APIClient().get("/api/v1/runs/", HTTP_AUTHORIZATION=header).status_code == 401
