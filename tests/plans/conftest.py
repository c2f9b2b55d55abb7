import pytest

from memory.plans.local_model import LocalModel
from tests.support.local_models import SMOLLM, save_tiny_model


@pytest.fixture(scope="session")
def smollm():
    return LocalModel.load(SMOLLM, "cpu")


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return LocalModel.load(tiny_folder, "cpu")
