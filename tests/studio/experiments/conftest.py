import pytest

from tests.support import commands, environments
from tests.support.model_server import ModelServer


@pytest.fixture
def server(settings):
    """A scripted server that the operator calls `m`, beside environments of their own."""
    with ModelServer() as server:
        settings.OPERATOR = {
            "models": {"m": {"url": server.url, "model": "small", "concurrency": 1, "retries": 0}},
            "assessment": {"committee": ["m"], "assessor": "m"},
            "environments": {
                "tally": {"class": f"{environments.__file__}:Tally", "goal": 3},
                "short": {"class": "multihop", "min_hops": 6, "max_hops": 7},
            },
        }
        yield server


@pytest.fixture
def command(project, server):
    """What a command prints with --json, whether or not it was refused."""

    def run(name, *arguments):
        words = (word for each in arguments for word in _words(each))
        status, printed = commands.command(name, "--project", project.slug, *words)
        assert bool(status) == ("error" in printed)
        return printed

    return run


def _words(argument):
    return argument.split() if isinstance(argument, str) else [str(argument)]
