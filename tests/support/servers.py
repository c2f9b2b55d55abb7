"""Servers of a test's own on the loopback interface, which it may stop and start at will."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.installation import free_port, wait_for
from tests.support.requirements import INITDB, NGINX, OPENSSL, PG_CTL, REDIS, WEED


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
        # Jobs run in this process move the default into the home, which postgres cannot open.
        self.folder = Path(tempfile.mkdtemp(prefix="cuebook-postgres-", dir="/tmp"))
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


class Bucket:
    """On SeaweedFS, which checks each request's signature."""

    NAME = "cuebook"
    ENV = {
        "AWS_ACCESS_KEY_ID": "tests",
        "AWS_SECRET_ACCESS_KEY": "not-a-secret",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def settings(self, location, bucket=NAME):
        return (
            '[storage]\nbackend = "storages.backends.s3.S3Storage"\n[storage.options]\n'
            f'bucket_name = "{bucket}"\nendpoint_url = "{self.url}"\nlocation = "{location}"\n'
        )

    def start(self):
        import boto3

        options = ["-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none"]
        options += ["-master.volumeSizeLimitMB=8", "-volume.max=30", "-volume.minFreeSpace=10MiB"]
        options += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        options += ["-s3", f"-s3.port={self.port}", "-s3.port.iceberg=0"]
        ports = ["s3.port.grpc"]
        ports += [f"{p}.port{end}" for p in ("master", "volume", "filer") for end in ("", ".grpc")]
        options += [f"-{name}={free_port()}" for name in ports]
        with (self.folder / "weed.log").open("w") as log:
            self.process = subprocess.Popen(
                [WEED, "server", *options], cwd=self.folder, env=self.ENV, stdout=log, stderr=log
            )
        try:
            wait_for(lambda: self.process.poll() is not None or is_listening(self.port))
            assert self.process.poll() is None, (self.folder / "weed.log").read_text()
            key, secret, _ = self.ENV.values()
            s3 = boto3.Session(key, secret).resource("s3", "us-east-1", endpoint_url=self.url)
            self._bucket = s3.create_bucket(Bucket=self.NAME)
        except BaseException:
            self.crash()
            raise

    def files(self, location):
        """The size of each, by its name within the location."""
        stored = self._bucket.objects.filter(Prefix=f"{location}/")
        return {each.key.removeprefix(f"{location}/"): each.size for each in stored}

    def crash(self):
        self.process.kill()
        self.process.wait()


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
