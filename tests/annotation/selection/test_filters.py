import random
import re

import pytest

from annotation.labels.categories import set_categories
from annotation.models import Category
from annotation.selection.filters import filtered_runs
from tests.support.reviewing import failure, mark, queue_of
from tests.support.studio import signed_in
from tests.support.turns import calls, transcript_of, user

LIST = "/projects/airline/"


@pytest.fixture
def runs(add_run):
    outcomes = ("failure", "failure", "success", "unknown")
    return [add_run(failure(task, outcome=outcome)) for task, outcome in enumerate(outcomes)]


@pytest.mark.parametrize(
    ("query", "counts"),
    [
        ("outcome=failure", [4, 2, 1, 1]),
        ("q=B2", [1, 0, 1, 0]),
        ("q=B2&outcome=failure", [1, 0, 1, 0]),
        ("review=todo&min_attempts=1", [2, 1, 1, 0]),
        ("q=nowhere", [0, 0, 0, 0]),
    ],
)
def test_each_tab_counts_the_runs_that_it_lists(reviewer, runs, query, counts):
    mark(reviewer, runs[0], 2)
    page = signed_in(reviewer).get(f"{LIST}?{query}").text
    tabs = re.findall(r">(?:All|Failed|Succeeded|Unknown) <span>(\d+)", page)
    assert list(map(int, tabs)) == counts


@pytest.mark.parametrize("page", ["", "dashboard/", "agreement/", "queues/new/"])
def test_a_filter_is_shown_by_its_name_of_today(owner, project, runs, page):
    set_categories(owner, project, [Category("fact", "Overlooked")])
    queue = queue_of(owner, runs, name="Week 1")
    shown = signed_in(owner).get(f"{LIST}{page}?category=fact&queue={queue.pk}").text
    assert "Pivot category: Overlooked" in shown
    assert f"Queue: {queue.pk}" not in shown


@pytest.mark.parametrize(
    "query", ["category=fact&review=any", "rating_origin=person&reminder=missed"]
)
def test_filters_on_labels_work_on_every_page_while_a_queue_is_open(owner, runs, query):
    queue = queue_of(owner, runs, reviewers=[owner])
    for page in ("", "dashboard/", "dashboard/matches/", "agreement/", "queues/new/"):
        assert signed_in(owner).get(f"{LIST}{page}?{query}&queue={queue.pk}").status_code == 200


def test_a_tool_whose_name_is_too_long_for_an_index_is_stored_and_found(owner, project, add_run):
    name = random.Random(0).randbytes(3_000).hex()
    run = add_run(transcript_of(user("Go."), calls(name)))
    assert list(filtered_runs(owner, project, f"tool={name}")) == [run]
