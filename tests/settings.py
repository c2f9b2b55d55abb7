"""Cuebook's own settings, on a scratch home.

The database and broker are the embedded ones, unless CUEBOOK_TEST_DATABASE and CUEBOOK_TEST_BROKER
name servers. Tests never touch a developer's own Cuebook, whatever their environment holds.
"""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith("CUEBOOK_") and not name.startswith(("CUEBOOK_TEST_", "CUEBOOK_CORPUS")):
        del os.environ[name]
os.environ["CUEBOOK_HOME"] = tempfile.mkdtemp(prefix="cuebook-test-")
os.environ["DATABASE_URL"] = os.environ.get("CUEBOOK_TEST_DATABASE", "")
os.environ["CELERY_BROKER_URL"] = ""
# Playwright keeps an event loop running, which Django takes for asynchronous code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
atexit.register(shutil.rmtree, os.environ["CUEBOOK_HOME"], ignore_errors=True)

from studio.settings import *  # noqa: E402, F403
from studio.settings import DATABASES, HOME  # noqa: E402

# A file and not memory, so that threads race as they do in use.
DATABASES["default"]["TEST"] = {
    "NAME": f"cuebook_test_{os.getpid()}"
    if os.environ["DATABASE_URL"]
    else str(HOME / "test.sqlite3")
}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
