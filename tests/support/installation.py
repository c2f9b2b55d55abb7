"""Cuebook as users run it: commands and a server in processes of their own, on a scratch home."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest

from tests.support.corpus import CHECKOUT

DATABASE = os.environ.get("CUEBOOK_TEST_DATABASE", "")
BROKER = os.environ.get("CUEBOOK_TEST_BROKER", "")


def wait_for(condition, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def scratch_database(server_url):
    name = f"cuebook_test_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        try:
            yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Installation:
    def __init__(self, folder, database="", broker="", command=None):
        self.home = folder / "home"
        self.folder = folder
        self.command = command or [sys.executable, str(CHECKOUT / "manage.py")]
        self.env = os.environ | {
            "CUEBOOK_HOME": str(self.home),
            "DATABASE_URL": database,
            "CELERY_BROKER_URL": broker,
        }
        for name in ("DJANGO_SETTINGS_MODULE", "DJANGO_ALLOW_ASYNC_UNSAFE", "CUEBOOK_TOKENIZERS"):
            self.env.pop(name, None)
        # Each process would spend half a second compiling the same source.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.processes = []
        self.url = self.link = self.server = None
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True
        )

    def json(self, *arguments):
        """What a command that succeeds prints with --json."""
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def start(self, *arguments):
        with (self.folder / "stderr.log").open("a") as log:
            process = subprocess.Popen(
                [*self.command, *map(str, arguments)],
                env=self.env,
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def serve(self, *arguments, port=None):
        """Start the web server and worker. Sets `url`, and `link`, which signs the owner in."""
        port = port or free_port()
        self.server = self.start("serve", *arguments, "--port", port, "--no-browser", "--json")
        first_line = self.server.stdout.readline()
        assert first_line, self.log
        self.link = json.loads(first_line)["url"]
        self.url = f"http://127.0.0.1:{port}"
        return self

    def api(self, user, project, role="reviewer"):
        token = self.json("token", user, "--project", project, "--role", role)["token"]
        return self.client(token)

    def browser(self):
        """A client that `link` has signed in, for pages and their forms."""
        client = httpx.Client(base_url=self.url, timeout=120)
        client.get(self.link, follow_redirects=True).raise_for_status()
        client.headers["X-CSRFToken"] = client.cookies["cuebook_csrf"]
        return client

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=90)

    @property
    def log(self):
        return (self.folder / "stderr.log").read_text()

    def kill(self, process):
        """As a crash would: the process and its children, with no chance to tidy up."""
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self):
        for process in self.processes:
            if process.poll() is None:
                self.kill(process)
            process.stdout.close()


@contextmanager
def installed(folder, database_server=DATABASE, broker=BROKER, command=None):
    with ExitStack() as stack:
        database = stack.enter_context(scratch_database(database_server)) if database_server else ""
        installation = Installation(folder, database, broker, command)
        stack.callback(installation.stop)
        yield installation


@pytest.fixture
def cuebook(tmp_path):
    """An empty installation, on the database and broker that this test run uses."""
    with installed(tmp_path / "cuebook") as installation:
        yield installation
