"""Skips the tests whose requirements are missing, and turns any skip into a failure in CI."""

import os
import shutil
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from tests.support.corpus import CORPUS

CHROMIUM = shutil.which(os.environ.get("CUEBOOK_TEST_CHROMIUM", "chromium"))
POSTGRES_URL = os.environ.get("CUEBOOK_TEST_POSTGRES", "")
DATABASE_FIXTURES = {"db", "transactional_db", "cuebook"}

REQUIREMENTS = {
    "corpus": (CORPUS.is_dir(), "the sample corpus is missing: set CUEBOOK_CORPUS"),
    "models": (find_spec("trl") is not None, "the `models` extra is not installed"),
    "browser": (CHROMIUM is not None, "Chromium is not on PATH: set CUEBOOK_TEST_CHROMIUM"),
    "postgres": (bool(POSTGRES_URL), "no PostgreSQL server: set CUEBOOK_TEST_POSTGRES"),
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
