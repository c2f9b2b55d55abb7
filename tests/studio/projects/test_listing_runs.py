import html
import re

import pytest

from annotation.diagnoses.drafts import Diagnosis, save_draft
from annotation.reading.shown_run import ShownRun
from tests.support.diagnoses import booking
from tests.support.reviewing import queue_of
from tests.support.studio import signed_in
from tests.support.turns import says, transcript_of, user


@pytest.fixture
def client(reviewer):
    return signed_in(reviewer)


def test_next_walks_a_sorted_list_in_the_order_that_it_shows(client, add_run):
    sizes = [(1, 300), (900, 1), (1, 1), (1, 300)]
    middle, largest, smallest, tied = (
        add_run(transcript_of(user("word " * opening), says("word " * reply), task_id=str(task)))
        for task, (opening, reply) in enumerate(sizes)
    )

    listed = [row.run for row in client.get("/projects/airline/?sort=tokens").context["rows"]]
    following = [client.get(f"/runs/{run.pk}/next/?sort=tokens").url for run in listed]

    assert listed == [largest, middle, tied, smallest]
    assert following[:3] == [f"/runs/{run.pk}/?sort=tokens" for run in listed[1:]]
    assert following[3] == "/projects/airline/?sort=tokens"


def test_reviewing_starts_at_the_first_failure_that_one_has_not_labelled(client, add_run):
    _, labelled, waiting = (
        add_run(transcript_of(user(f"Task {n}"), says("Done"), outcome=outcome))
        for n, outcome in enumerate(["success", "failure", "failure"])
    )
    client.post(f"/runs/{labelled.pk}/labels/", {"kind": "no_pivot"})

    page = client.get("/projects/airline/")

    assert page.context["review_url"] == f"/runs/{waiting.pk}/?outcome=failure"
    assert "3 runs, 2 failed" in page.text


def link(page, pattern):
    return html.unescape(re.search(f'"({pattern}[^"]*)"', page.text)[1])


@pytest.mark.parametrize("tab", ["", "?sort=turns"])
def test_next_from_the_all_tab_skips_no_run(client, add_run, tab):
    runs = [
        add_run(transcript_of(user(f"Task {n}"), says("Done"), outcome=outcome))
        for n, outcome in enumerate(["failure", "success", "failure", "unknown"])
    ]
    page = client.get(link(client.get(f"/projects/airline/{tab}"), r"/runs/\d+/\?(?!outcome=f)"))

    for following in runs[1:]:
        page = client.get(link(page, r"/runs/\d+/next/"), follow=True)
        assert page.context["run"] == following


@pytest.mark.parametrize("query", ["", "?outcome=failure&q=task&sort=turns"])
def test_correcting_an_outcome_keeps_the_list_and_the_turn(client, add_run, query):
    corrected, _, following = (
        add_run(transcript_of(user(f"Task {n}"), says("Done"), outcome=outcome))
        for n, outcome in enumerate(["failure", "success", "failure"])
    )
    page = client.get(f"/runs/{corrected.pk}/{query}")
    details = client.get(link(page, r"/runs/\d+/details/") + "&turn=1")

    after = client.post(link(details, r"/runs/\d+/outcome/"), {"outcome": "success"}, follow=True)

    assert (after.context["run"].outcome, after.context["data"]["turn"]) == ("success", 1)
    assert link(after, r"/runs/\d+/next/") == link(page, r"/runs/\d+/next/")
    assert client.get(link(after, r"/runs/\d+/next/"), follow=True).context["run"] == following


def test_the_list_leads_through_the_drafts_and_on_to_the_causes(client, add_run):
    _, drafted = add_run(booking("1")), add_run(booking("2"))
    draft = save_draft(ShownRun(drafted), "scripted", Diagnosis(turn=3, cause="The aisle."))

    waiting = client.get("/projects/airline/").context["waiting"]
    client.post(f"/labels/{draft.pk}/accept/", {"version": draft.version})
    end = client.get(link(client.get(waiting.address), r"/runs/\d+/next/"), follow=True)

    assert waiting.runs == 1
    assert waiting.address.startswith(f"/runs/{drafted.pk}/")
    assert "Next: causes and report" in end.text
    listed = client.get("/projects/airline/suggestions/").text
    assert "The aisle." in listed
    assert "✓ accepted" in listed
    assert "The aisle." not in client.get("/projects/airline/suggestions/?task_id=1").text
    column, cells = client.get("/projects/airline/").context["rows"][1].cells[-1]
    assert (column.title, [cell.text for cell in cells]) == ("Pivots", ["turn 3"])


def test_columns_give_way_when_there_is_no_room_but_never_the_sorted_one(client, add_run):
    scores = {"accuracy": 0.1, "grounding": 0.2, "politeness": 0.3}
    for task in ("a long name of a task", "another"):
        metadata = {"cost": 1.5, "duration": 94}
        run = add_run(booking(task, model=task, scores=scores, metadata=metadata))
        save_draft(ShownRun(run), "scripted", Diagnosis(turn=3, cause="The aisle."))

    def spare(query):
        columns = client.get(f"/projects/airline/{query}").context["columns"]
        return {column.title for column in columns if column.is_spare}

    assert "Tokens" in spare("") - spare("?sort=tokens")
    assert "Pivots" not in spare("")


def test_a_column_that_says_nothing_new_is_spare(client, add_run):
    add_run(booking("1", scores={"reward": 0, "style": 0.4}))
    add_run(booking("2", outcome="success", scores={"reward": 1, "style": 0.4}))

    columns = client.get("/projects/airline/").context["columns"]

    assert {c.title: c.is_spare for c in columns}.items() >= {("reward", True), ("style", False)}


def test_the_drafts_page_lists_none_that_a_blind_review_hides(owner, reviewer, add_run):
    run = add_run(booking())
    save_draft(ShownRun(run), "scripted", Diagnosis(turn=3, cause="The aisle."))
    queue_of(owner, [run])

    pages = [signed_in(one).get("/projects/airline/suggestions/") for one in (owner, reviewer)]

    assert ["The aisle." in page.text for page in pages] == [True, False]
