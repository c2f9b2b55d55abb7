import threading

import pytest

from tests.support.memory_model import memory_model
from tests.support.model_server import ModelServer


class StallingModel(ModelServer):
    """A memory model that can be made to hang in the middle of a replay."""

    def __init__(self):
        super().__init__(then=self._answer)
        self.stalls_at = None
        self.stalled, self.released = threading.Event(), threading.Event()
        self.env = {"CUEBOOK_MODEL_URL": self.url, "CUEBOOK_MODEL": "scripted"}

    def stall_after(self, calls):
        self.stalled.clear()
        self.released.clear()
        self.stalls_at = len(self.requests) + calls

    def _answer(self, request):
        if self.stalls_at is not None and len(self.requests) > self.stalls_at:
            self.stalled.set()
            self.released.wait(300)
        return memory_model()(request)


@pytest.fixture(scope="module")
def model():
    with StallingModel() as server:
        yield server
        server.released.set()
