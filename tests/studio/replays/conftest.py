import pytest

from memory.settings import for_trigger
from tests.support.memory_model import asking_steps, memory_model
from tests.support.model_server import ModelServer
from tests.support.turns import transcript_of


@pytest.fixture
def server(settings):
    with ModelServer(then=memory_model()) as server:
        table = {"url": server.url, "retries": 0}
        models = {"default": table | {"model": "scripted"}, "judge": table | {"model": "big"}}
        settings.OPERATOR = {"models": models}
        yield server


@pytest.fixture
def runs(transactional_db, project, add_run):
    project.memory_settings = for_trigger(400, 300)
    project.save()
    tasks = (("Find the ports.", "failure"), ("Find <b>them</b> again.", "success"))
    return [add_run(transcript_of(*asking_steps(4, task), outcome=end)) for task, end in tasks]
