"""Walks every route as every kind of person. Each test lists all the routes that break its rule."""

import re

import pytest

from annotation.datasets.recipe import Recipe
from annotation.models import Answer, Label
from annotation.queues.making import change_queue
from memory.store.saving import save_run
from studio.datasets.jobs import export_job
from studio.jobs.running import run_here
from tests.studio.access.routes import ROUTES, STANDINGS, Route, configured
from tests.studio.access.world import LABEL_TEXT, RUN_TEXT, World
from tests.support.reviewing import failure, queue_of

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
IN_A_PROJECT = [route for route in ROUTES if not route.admits("outsider")]
REMOVE_FILES = ("POST runs/<run_id>/delete/", "POST datasets/<dataset_id>/delete/")
COUNT_WHAT_WOULD_BE_LOST = {"GET runs/<run_id>/delete/", "GET projects/<project_name>/delete/"}
CHANGES_EACH_TIME = re.compile(
    r'(?:csrfmiddlewaretoken" value=|X-CSRFToken": )"\w+"'
    r"|\d{4}-\d\d-\d\dT[\d:.]+|\bnow\b|\w+\s\w+ ago\b"
)


@pytest.fixture
def world(project, member):
    return World(project, member)


def test_every_route_and_every_method_of_the_api_is_accounted_for():
    listed = {(route.method, route.pattern) for route in ROUTES}
    patterns = dict(configured())
    assert set(patterns) == {pattern for _, pattern in listed}, "Update routes.py, beside this."
    offered = {
        (method, pattern)
        for pattern, view in patterns.items()
        for method in METHODS
        if pattern.startswith("api/") and hasattr(view.view_class, method.lower())
    }
    assert offered - listed == set(), "Add these to routes.py, beside this."


def test_the_least_standing_that_a_route_admits_gets_in(world):
    """Without this, a wrong address or a broken route would pass for a refusal."""
    answers = {
        str(route): world.visit(route.least, route).status
        for route in ROUTES
        if str(route) not in REMOVE_FILES
    }
    assert answers.pop("GET sign-in/<secret>/") == 403
    assert answers.pop("GET gateway/<rest>") == 404
    assert answers.pop("POST gateway/<project_name>/<name>/v1/outcome") == 404  # No run is live.
    refused = {route: status for route, status in answers.items() if status > 400}
    assert {route: status for route, status in refused.items() if status != 409} == {}


@pytest.mark.once
@pytest.mark.parametrize("standing", list(STANDINGS)[:-1])
def test_nobody_gets_more_than_their_standing(world, standing):
    wrong = {}
    for route in ROUTES:
        if route.admits(standing) and standing not in ("signed out", "outsider"):
            continue
        answer = world.visit(standing, route)
        if standing == "signed out":
            is_refusal = answer.status == 401 or answer.text.startswith("/sign-in/?next=")
        else:
            is_refusal = answer.status == (404 if standing == "outsider" else 403)
        if not route.admits(standing) and (answer.written or not is_refusal):
            wrong[str(route)] = answer.status, answer.written
        if RUN_TEXT in answer.text or LABEL_TEXT in answer.text:
            wrong[str(route)] = "shows the project"
    assert wrong == {}


@pytest.mark.once
def test_reading_changes_nothing_and_no_unlisted_method_does(world):
    """A page's view is called for any method, so a forgotten branch would otherwise go unseen."""
    listed = {(route.method, route.pattern) for route in ROUTES}
    pages = {route.pattern: route for route in ROUTES if not route.pattern.startswith("api/")}
    tried = [
        route._replace(method=method)
        for route in pages.values()
        for method in ("GET", "POST")
        if (method, route.pattern) not in listed
    ]
    answers = {str(route): world.visit("owner", route) for route in tried}
    assert {route: answer.written for route, answer in answers.items() if answer.written} == {}


@pytest.mark.once
def test_a_project_of_ones_own_opens_no_way_into_another(world):
    own = {"project_name": "elsewhere", "run_id": save_run(world.elsewhere, failure(1)).run.pk}
    foreign = {
        "with": world.run.pk,
        "event": world.recall.pk,
        "replay": world.recall.replay_id,
        "queue": world.queue.pk,
        "item": world.queue.items.get().pk,
    }
    wrong = []
    for route in IN_A_PROJECT:
        names = set(re.findall(r"<(\w+)>", route.pattern)) - {"turn", "name"}
        if "project_name" in names and len(names) > 1:
            answer = world.visit("outsider", route, **own)
            if answer.status != 404 or answer.written:
                wrong.append(str(route))
        elif route.method == "GET" and names and names <= own.keys():
            for name in ["queue"] if "project_name" in names else foreign.keys() - {"queue"}:
                asking = route._replace(query=f"{route.query}&{name}={foreign[name]}")
                text = world.visit("outsider", asking, **own).text
                if RUN_TEXT in text or "What is leg" in text or world.queue.name in text:
                    wrong.append(str(asking))
    assert wrong == []


@pytest.mark.once
@pytest.mark.parametrize("standing", ["reviewer", "owner"])
def test_a_blinded_reviewer_sees_the_same_whether_or_not_others_have_labelled(world, standing):
    """Equal answers rule out totals, filters, orders and suggestions as well as the words."""
    person = world.people[standing]
    reading = [
        route
        for route in ROUTES
        if route.admits(standing) and (route.method == "GET" or "preview" in route.pattern)
        # For the owner, only what the reviewer's walk leaves out.
        if standing == "reviewer" or route.least == "owner"
    ]

    def answers():
        found = {str(route): world.visit(standing, route) for route in reading}
        return {name: (a.status, CHANGES_EACH_TIME.sub("", a.text)) for name, a in found.items()}

    queue_of(world.owner, [world.run, world.second_run], reviews=3, reviewers=[person])
    with_labels = answers()
    assert [name for name, (_, text) in with_labels.items() if LABEL_TEXT in text] == []
    assert world.visit(standing, Route("GET", "runs/<run_id>/original/")).status == 403
    assert Label.objects.exclude(author=person).update(body=None) >= 10
    assert Answer.objects.all().delete()[0] == 2
    changed = {name for name, answer in answers().items() if answer != with_labels[name]}
    assert changed - COUNT_WHAT_WOULD_BE_LOST == set()


@pytest.mark.once
def test_once_the_queue_is_closed_the_same_routes_do_show_the_labels(world):
    """So the walk above had something to find."""
    queue = queue_of(world.owner, [world.run], reviews=3, hide_suggestions=True)
    suggestions = Route("GET", "api/runs/<run_id>/suggestions/")
    assert '"turn"' not in world.visit("reviewer", suggestions).text
    for each in (queue, world.queue):
        change_queue(world.owner, each, closed=True)
    assert '"turn"' in world.visit("reviewer", suggestions).text
    for pattern, query in (
        ("runs/<run_id>/", ""),
        ("runs/<run_id>/download/", ""),
        ("api/runs/<run_id>/labels/", ""),
        ("projects/<project_name>/questions/<question_id>/", ""),
        ("projects/<project_name>/agreement/", ""),
        ("projects/<project_name>/datasets/", "kind=labels"),
        ("datasets/<dataset_id>/download/", "file=labels.jsonl"),
    ):
        assert LABEL_TEXT in world.visit("reviewer", Route("GET", pattern, query)).text, pattern


@pytest.mark.once
def test_what_another_persons_export_dropped_is_hidden_from_a_blinded_reviewer(world):
    failed = run_here(export_job(world.owner, world.project, Recipe(kind="dpo", runs="q=Flo")))
    job = Route("GET", "api/jobs/<job_id>/")
    assert '"dropped"' in world.visit("viewer", job, job_id=failed.pk).text
    assert world.visit("reviewer", job, job_id=failed.pk).status == 404
