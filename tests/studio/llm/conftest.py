from tests.studio.replays.conftest import runs, server

__all__ = ["runs", "server"]
