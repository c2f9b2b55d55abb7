"""Where the server listens, and how other commands learn of it."""

import errno
import socket

from django.conf import settings

from memory.errors import Refused

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def listen(host: str, port: int | None) -> socket.socket:
    """Without a `port`, the usual one if it is free, and otherwise any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return listen(host, 0)
        raise Refused(
            f"Cuebook cannot listen on {host}, port {port or DEFAULT_PORT}: {error}. "
            "Choose another with --host or --port."
        ) from error


def announce(listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": DEFAULT_HOST, "::": "::1"}.get(host, host)
    host = f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(host)
    (settings.HOME / "address").write_text(f"http://{host}:{port}")


def base_url() -> str:
    """The public address, or else the one at which this home was last served."""
    last = settings.HOME / "address"
    return settings.PUBLIC_URL or (
        last.read_text() if last.exists() else f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
    )
