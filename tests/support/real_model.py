"""A real OpenAI-compatible server, `transformers serve`, for tests marked `models`."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from memory.llm.client import ModelSpec
from tests.support.local_models import SMOLLM

START_SECONDS = 300


@contextmanager
def transformers_serve(model, log_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Given no model, it loads whichever a request names.
    command = [Path(sys.executable).with_name("transformers"), "serve"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["--dtype", "float32"]  # Many CPUs are far slower at the model's own bfloat16.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=environment) as server,
    ):
        try:
            _wait_for(server, f"http://127.0.0.1:{port}/health", log_path)
            yield ModelSpec(url=f"http://127.0.0.1:{port}/v1", model=str(model))
        finally:
            server.terminate()


def _wait_for(server, url, log_path):
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            httpx.get(url)
            return
        time.sleep(0.3)
    raise RuntimeError(f"transformers serve did not start:\n{log_path.read_text()}")


@pytest.fixture(scope="session")
def smollm(tmp_path_factory):
    """The spec of a running SmolLM2-135M-Instruct."""
    with transformers_serve(SMOLLM, tmp_path_factory.mktemp("serve") / "log") as spec:
        yield spec
