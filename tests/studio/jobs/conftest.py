import pytest

import studio.projects.jobs
from studio.jobs import queue


@pytest.fixture
def enqueued(monkeypatch):
    """The ids that the broker was given."""
    ids = []
    monkeypatch.setattr(queue, "enqueue", ids.append)
    return ids


@pytest.fixture
def job_of(project, owner, monkeypatch, enqueued):
    """`job_of(function)` is a queued job that the function does. `part` does `projects.part`."""

    def make(function=lambda job, progress: {}, part=None, user=owner):
        monkeypatch.setattr(studio.projects.jobs, "scripted", function, raising=False)
        monkeypatch.setattr(studio.projects.jobs, "part", part, raising=False)
        return queue.create_job(user, project, "projects.scripted", "Count <sheep>", {})

    return make
