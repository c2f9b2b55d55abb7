from itertools import count

import pytest

from tests.support.commands import command
from tests.support.logs import write_files
from tests.support.studio import api_as


@pytest.fixture
def ingest(project, tmp_path):
    """Write files into a new folder and import it. Gives the exit status and the report."""
    numbers = count()

    def run(files, *, into="Airline", replay=False):
        folder = write_files(tmp_path / f"given-{next(numbers)}", files)
        return command("ingest", folder, "--project", into, *["--no-replay"] * (not replay))

    return run


@pytest.fixture
def api(owner):
    return api_as(owner)


@pytest.fixture
def messages_of(api):
    """A run's messages, as the API gives them."""

    def get(run_id):
        turns = api.get(f"/api/v1/runs/{run_id}/turns/").json()["results"]
        return [message for turn in turns for message in turn["messages"]]

    return get
