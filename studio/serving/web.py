"""The web server: gunicorn with threads, since the gateway holds many slow calls at once."""

import socket
from typing import Any

from django.db import connection
from gunicorn.app.base import BaseApplication

from studio.serving.wsgi import application

THREADS = 80
POOL = {
    "min_size": 2,
    # A request may take a second connection, so a smaller pool could wait for itself.
    "max_size": 2 * THREADS,
    "max_idle": 10,
    "timeout": 5,
    # The pool's pauses double while the database is away, and would outlast its return.
    "reconnect_timeout": 2,
}


class WebServer(BaseApplication):
    def __init__(self, listener: socket.socket, processes: int) -> None:
        self.options = {
            "bind": f"fd://{listener.detach()}",
            "workers": processes,
            "worker_class": "gthread",
            "threads": THREADS,
            "preload_app": True,
            "graceful_timeout": 2,
            "timeout": 120,
            # Longer than clients keep an idle connection, or a request can meet it as it closes.
            "keepalive": 75,
            "loglevel": "warning",
            "limit_request_line": 8190,
            "post_fork": _pool_connections,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)
        # Later versions of gunicorn open a control socket in the user's home.
        if "control_socket_disable" in self.cfg.settings:
            self.cfg.set("control_socket_disable", True)

    def load(self) -> Any:
        return application


def _pool_connections(arbiter: object, worker: object) -> None:
    """Only here, after the last fork: a child would share a pool's sockets and lack its threads."""
    if connection.vendor == "postgresql":
        connection.settings_dict["OPTIONS"].setdefault("pool", POOL)
        connection.settings_dict["ENGINE"] = "studio.serving.pooled"
