"""Restoring a backup in one transaction, so that a failure leaves the home empty."""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from django.apps import apps
from django.apps.registry import Apps
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousFileOperation, ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from django.utils import timezone

from memory.errors import Refused
from memory.progress import Progress, no_progress
from memory.store import search_index
from memory.store.models import Project
from studio.backups import archive, tables
from studio.backups.archive import BackupManifest
from studio.jobs.models import Job
from studio.system.database import one_at_a_time

UNMODELLED_TABLES = ("django_migrations", "store_search")
DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError),
    *(ValidationError, IntegrityError, SuspiciousFileOperation),
)


def restore_backup(path: Path, progress: Progress = no_progress) -> BackupManifest:
    try:
        with archive.open_backup(path) as backup:
            manifest = archive.read_manifest(backup)
            with ExitStack() as undo:
                with one_at_a_time(), _whole_or_nothing():
                    _check_empty()
                    _load_tables(backup, manifest, _start_over_at(manifest), progress)
                    _migrate(None)
                    # The index is not in a backup, since each database has its own kind.
                    search_index.rebuild(progress)
                    _stop_jobs()
                    _load_files(backup, undo, progress)
                undo.pop_all()
    except DAMAGE as error:
        raise Refused(f"{path} is damaged ({error}). Nothing was restored.") from error
    return manifest


@contextmanager
def _whole_or_nothing() -> Iterator[None]:
    # SQLite changes a schema only with foreign keys off, and turns them off only out here.
    with connection.constraint_checks_disabled(), transaction.atomic(durable=True):
        yield


def _check_empty() -> None:
    """A home that was only started, and so has the local owner, counts as empty."""
    if Project.objects.exists() or User.objects.filter(is_superuser=False).exists():
        raise Refused(
            "This Cuebook has projects or people already, and a backup is never merged into one. "
            "Set CUEBOOK_HOME to a new folder, and DATABASE_URL, if you use it, to a new database."
        )


def _start_over_at(manifest: BackupManifest) -> Apps:
    """Replace the empty tables with those of the backup's version, and give their models."""
    loader = MigrationLoader(None)
    if not set(manifest.migrations) <= loader.disk_migrations.keys():
        raise archive.too_new(manifest.cuebook)
    if set(manifest.migrations) <= set(loader.graph.leaf_nodes()):
        User.objects.all().delete()
        return apps
    modelled = [model._meta.db_table for model in apps.get_models(include_auto_created=True)]
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        for table in (*modelled, *UNMODELLED_TABLES):
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)}{cascade}")
    return _migrate(manifest.migrations).apps


def _migrate(targets: list[tuple[str, str]] | None) -> ProjectState:
    def settle(action: str, *_: object) -> None:
        # PostgreSQL will not alter a table whose rows still await their deferred checks.
        if action == "apply_success" and connection.vendor == "postgresql":
            connection.check_constraints()

    executor = MigrationExecutor(connection, settle)
    return executor.migrate(targets or executor.loader.graph.leaf_nodes())


def _load_tables(backup: ZipFile, manifest: BackupManifest, then: Apps, progress: Progress) -> None:
    models = {
        model._meta.label_lower: model for model in then.get_models(include_auto_created=True)
    }
    done, total = 0, sum(table.rows for table in manifest.tables.values())
    for label, table in manifest.tables.items():
        expected = done + table.rows
        with backup.open(archive.table_entry(label)) as entry:
            # A ZIP entry's own `readline` works through a long line 512 bytes at a time.
            lines = io.BufferedReader(entry)  # type: ignore[type-var]
            try:
                for count in tables.load(models[label], table.columns, lines):
                    done += count
                    progress(done, total, "Rows")
            except DataError as error:
                raise Refused(f"This database refuses a row of {label}: {error}") from error
        if done != expected:
            raise ValueError(f"{label} does not have its {table.rows:,} rows")
        if table.last_id:
            tables.continue_ids(models[label], table.last_id)
    connection.check_constraints()


def _stop_jobs() -> None:
    """They may have gone on where the backup was made, and a model is never called unasked."""
    Job.objects.filter(state__in=Job.ACTIVE).update(
        state=Job.State.FAILED,
        cancelling=False,
        error="It was under way when the backup was made. Try again to finish it.",
        finished_at=timezone.now(),
    )


def _load_files(backup: ZipFile, undo: ExitStack, progress: Progress) -> None:
    entries = [entry for entry in backup.infolist() if not entry.is_dir()]
    for done, entry in enumerate(entries):
        progress(done, len(entries), "Files")
        if entry.filename.startswith(archive.TOKENIZERS):
            path = Path(os.environ["CUEBOOK_TOKENIZERS"], PurePosixPath(entry.filename).name)
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(path.unlink, missing_ok=True)
                path.write_bytes(backup.read(entry))
        elif entry.filename.startswith(archive.FILES):
            name = entry.filename.removeprefix(archive.FILES)
            # Names are hashes or random, so a whole file that is there already is the same file.
            if default_storage.exists(name) and default_storage.size(name) == entry.file_size:
                continue
            default_storage.delete(name)
            undo.callback(default_storage.delete, name)
            with backup.open(entry) as content:
                file = File(content)
                file.size = entry.file_size
                default_storage.save(name, file)
