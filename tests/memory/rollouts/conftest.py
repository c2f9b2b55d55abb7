import pytest

from memory.engines.extractive import ExtractiveEngine
from memory.llm.client import ChatClient
from memory.rollouts.agents import ModelAgent
from memory.rollouts.design import Design
from memory.rollouts.environments.base import tasks_of
from memory.rollouts.loop import Rollout, Setup
from memory.settings import MemorySettings
from tests.support.environments import Tally
from tests.support.model_server import ModelServer

SMALL = MemorySettings(
    trigger_tokens=200, page_tokens=400, window_tokens=600, reminders="off", generated_recalls=False
)


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def start(server):
    """Begin a rollout whose agent is the scripted server."""

    def start(environment=None, settings=SMALL, **design):
        environment = environment or Tally()
        agent = ModelAgent(ChatClient(server.spec(retries=0)))
        setup = Setup(Design(arms=(), **design), environment, agent, ExtractiveEngine())
        return Rollout(setup, settings, tasks_of(environment)["count"], seed=1)

    return start
