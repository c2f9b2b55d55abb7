"""Fixtures for tests that use the database in this process."""

import pytest
from django.db import connection
from rest_framework.test import APIClient


@pytest.fixture(autouse=True)
def _empty_search_index(request):
    """Django empties only its models' tables after a test that commits."""
    mark = request.node.get_closest_marker("django_db")
    commits = "transactional_db" in request.fixturenames or (
        mark and mark.kwargs.get("transaction")
    )
    if commits:
        request.getfixturevalue("transactional_db")
    yield
    if commits:
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO store_search (store_search) VALUES ('delete-all')"
                if connection.vendor == "sqlite"
                else "DELETE FROM store_search"
            )


@pytest.fixture
def empty_storage(settings, tmp_path_factory):
    """For a test that looks at every stored file. Otherwise, earlier tests' files are there."""
    options = {"OPTIONS": {"location": tmp_path_factory.mktemp("files")}}
    settings.STORAGES = settings.STORAGES | {"default": settings.STORAGES["default"] | options}


@pytest.fixture
def project(db):
    from memory.store.projects import ensure_project

    return ensure_project("Airline")[0]


@pytest.fixture
def member(project):
    """`member("ana")` is a reviewer; `member("bo", "viewer")`; `member("cy", None)` an outsider."""
    from memory.store.projects import set_role
    from studio.accounts.credentials import ensure_user

    def make(name, role="reviewer"):
        user = ensure_user(name)
        if role:
            set_role(project, user, role)
        return user

    return make


@pytest.fixture
def owner(member):
    return member("owner", "owner")


@pytest.fixture
def reviewer(member):
    return member("reviewer")


def replay_run(run, settings, engine):
    from memory.replays.replay import replay
    from memory.store.findings import store_findings
    from memory.store.replays import save_replay
    from memory.store.turns import load_turns

    turns = load_turns(run)
    store_findings(run, turns)
    return save_replay(run, settings, engine.name, *replay(turns, settings, engine))


@pytest.fixture
def add_run(project):
    """Store a transcript in the project, and with `replay=True` replay it on a small budget."""
    from memory.engines.extractive import ExtractiveEngine
    from memory.settings import for_trigger
    from memory.store.saving import save_run

    def add(transcript, *, replay=False, trigger_tokens=400):
        run = save_run(project, transcript).run
        if replay:
            replay_run(run, for_trigger(trigger_tokens), ExtractiveEngine())
        return run

    return add


def signed_in(user):
    """A client for pages."""
    from django.test import Client

    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def api_as(user):
    """A client for the API, with a real token."""
    from studio.accounts.credentials import issue_token

    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {issue_token(user)}")
    return client


def finish_jobs():
    """Do every queued job in this process, and return those that are not parts."""
    from studio.jobs.models import Job
    from studio.jobs.running import run_here

    queued = Job.objects.filter(state__in=Job.ACTIVE, parent=None).order_by("pk")
    return [run_here(job) for job in queued]
