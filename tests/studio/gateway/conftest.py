import pytest

from memory.settings import for_trigger
from studio.accounts.credentials import issue_token
from studio.gateway.models import GatewaySettings
from tests.support.agents import Agent
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    return ModelServer()


@pytest.fixture
def upstream(server, monkeypatch):
    with server:
        monkeypatch.setenv("CUEBOOK_MODEL_URL", server.url)
        monkeypatch.setenv("CUEBOOK_MODEL", "scripted")
        monkeypatch.setenv("CUEBOOK_MODEL_KEY", "operators-key")
        yield server


@pytest.fixture
def small_budget(project):
    project.memory_settings = for_trigger(600, 500)
    project.save()
    GatewaySettings.objects.create(project=project, mode="project")


@pytest.fixture
def agent(live_server, transactional_db, reviewer, upstream):
    return Agent(live_server.url, issue_token(reviewer), upstream)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def either_agent(request, agent):
    agent.streams = request.param
    return agent
