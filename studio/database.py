"""Preparing the database, which every command does for itself."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from memory.errors import Refused

MIGRATION_LOCK = 0x637565626F6F6B
"""`cuebook` in ASCII: the key of a PostgreSQL advisory lock."""


def prepare_database() -> None:
    try:
        with _alone():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except OperationalError as error:
        raise Refused(
            f"The database cannot be opened: {str(error).strip()}\n"
            "Check DATABASE_URL, or that the data folder is writable and has room."
        ) from error


@contextmanager
def _alone() -> Iterator[None]:
    """A web server and its workers may all start at once on a new database."""
    if connection.vendor == "sqlite":
        with (settings.HOME / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
