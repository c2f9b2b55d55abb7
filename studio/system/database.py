"""Preparing the database, which every command does for itself."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from memory.errors import Refused
from studio.system.home import keep_private
from studio.system.outages import outage_reason
from studio.system.schema import create_schema

MIGRATION_LOCK = 0x637565626F6F6B
"""`cuebook` in ASCII: the key of a PostgreSQL advisory lock."""
OWN_APPS = ("store", "annotation", "studio")


def prepare_database() -> None:
    try:
        if connection.vendor == "sqlite":
            _prepare_files(Path(connection.settings_dict["NAME"]))
        with one_at_a_time():
            executor = MigrationExecutor(connection)
            loader = executor.loader
            unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys()
            if any(app in OWN_APPS for app, _ in unknown):
                raise Refused("A newer Cuebook has upgraded this database. Upgrade this one too.")
            if not connection.introspection.table_names():
                create_schema(connection, loader)
                return
            # Django's own go first, as altering User is slow once our models refer to it.
            targets = sorted(loader.graph.leaf_nodes(), key=lambda leaf: leaf[0] in OWN_APPS)
            # Not the `migrate` command, which also fills permission tables that nothing reads.
            if plan := executor.migration_plan(targets):
                executor.migrate(targets, plan)
    except OSError as error:
        raise Refused(
            outage_reason(error)
            or f"{error.filename or settings.HOME} cannot be written: {error.strerror}. "
            "Make the data folder writable, or set CUEBOOK_HOME to one that is."
        ) from error
    except DatabaseError as error:
        raise Refused(
            f"The database cannot be opened: {str(error).strip()}\n"
            "Check DATABASE_URL, or that the data folder is writable and has room."
        ) from error


def _prepare_files(database: Path) -> None:
    """SQLite would make them readable by all, and opens what it cannot write without a word."""
    if not database.exists():
        # An existing file is not touched: closing it would drop this process's locks on it.
        database.touch(0o600)
    for suffix in ("", "-wal", "-shm"):
        keep_private(Path(f"{database}{suffix}"))
    for path in (settings.HOME, database):
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only", str(path))


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """For changing the schema: a web server and its workers may all start at once."""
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
