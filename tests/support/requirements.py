"""Skips the tests whose requirements are missing, and turns any skip into a failure in CI."""

import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.corpus import CORPUS

CHROMIUM = shutil.which(os.environ.get("CUEBOOK_TEST_CHROMIUM", "chromium"))
POSTGRES_URL = os.environ.get("CUEBOOK_TEST_POSTGRES", "")
DATABASE_FIXTURES = {"db", "transactional_db", "cuebook"}
# Debian keeps these programs off an ordinary user's PATH.
_SERVER_PATH = os.pathsep.join(
    [*os.get_exec_path(), "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
)
NGINX, OPENSSL, REDIS, INITDB, PG_CTL = (
    shutil.which(name, path=_SERVER_PATH)
    for name in ("nginx", "openssl", "redis-server", "initdb", "pg_ctl")
)
WEED = shutil.which("weed") if find_spec("storages") else None
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def _can_mount():
    mount = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", str(Path(__file__).parent)]
    return shutil.which("unshare") and subprocess.run(mount, capture_output=True).returncode == 0


REQUIREMENTS = {
    "corpus": (CORPUS.is_dir(), "the sample corpus is missing: set CUEBOOK_CORPUS"),
    "models": (find_spec("trl") is not None, "the `models` extra is not installed"),
    "browser": (CHROMIUM is not None, "Chromium is not on PATH: set CUEBOOK_TEST_CHROMIUM"),
    "postgres": (bool(POSTGRES_URL), "no PostgreSQL server: set CUEBOOK_TEST_POSTGRES"),
    "nginx": (NGINX and OPENSSL, "nginx or openssl is not installed"),
    "own_servers": (REDIS and INITDB and PG_CTL, "redis-server or initdb is not installed"),
    "s3": (WEED, "SeaweedFS's `weed` is not on PATH, or the `s3` extra is not installed"),
    "small_disk": (_can_mount(), "`unshare` cannot mount a scratch filesystem here"),
}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("django_db") or DATABASE_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.database)
        for mark, (present, reason) in REQUIREMENTS.items():
            if not present and item.get_closest_marker(mark):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr}"
    return report
