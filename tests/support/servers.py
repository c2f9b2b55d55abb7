"""Servers of a test's own on the loopback interface, which it may stop and start at will."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.installation import free_port, wait_for
from tests.support.requirements import INITDB, NGINX, OPENSSL, PG_CTL, REDIS


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    """It keeps nothing on disk, so a restart loses every message."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [REDIS, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port))

    def crash(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.url = f"postgresql://cuebook@127.0.0.1:{self.port}/postgres"
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self.folder = Path(tempfile.mkdtemp(prefix="cuebook-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(INITDB, "--username=cuebook", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run(PG_CTL, "start", "--timeout=120", "--log=log", "--options", options)

    def crash(self):
        """No checkpoint is written, so the next start has to recover."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run(PG_CTL, "stop", "--mode=immediate")

    def _run(self, *command):
        options = {"cwd": self.folder, "user": self.user, "stdout": subprocess.DEVNULL}
        subprocess.run([*command, "--pgdata=data"], check=True, **options)


@contextmanager
def running(server):
    server.start()
    try:
        yield server
    finally:
        server.crash()
        if isinstance(server, Postgres):
            shutil.rmtree(server.folder)


NGINX_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        {location}
    }}
}}
"""


@contextmanager
def nginx(folder, port, location):
    """HTTPS with a certificate made on the spot."""
    folder.mkdir()
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    files = "-subj /CN=127.0.0.1 -keyout key.pem -out certificate.pem"
    command = [OPENSSL, *certificate.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port, location=location))
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None
            yield
        finally:
            process.terminate()
