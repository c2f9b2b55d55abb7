"""Writing a backup from one moment of the database, while others go on working."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from django.apps import apps
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from memory.errors import Refused
from memory.progress import Progress, no_progress
from memory.store.models import Project
from studio.backups import archive, tables
from studio.backups.archive import BackupManifest, TableEntry
from studio.jobs import stored_files
from studio.system.outages import outage_reason

TRIES = 5


def save_backup(path: Path, progress: Progress = no_progress) -> BackupManifest:
    """The file appears whole or not at all, and only its owner can read it."""
    _check_replaceable(path)
    with _draft_of(path) as draft:
        missing: set[str] = set()
        for _ in range(TRIES):
            with _snapshot():
                # A file that no row names is what a killed deletion or upload left behind.
                in_use = stored_files.files_in_use()
                names = in_use.intersection(stored_files.files_under())
                # A file that was deleted since the snapshot is in no later one. A lost file is.
                expected, missing = missing, in_use - names
                if missing <= expected and (manifest := _write(draft, names, missing, progress)):
                    return manifest
        raise Refused("Files kept being deleted during the backup. Try again in a moment.")


def _check_replaceable(path: Path) -> None:
    if path.is_dir():
        raise Refused(f"{path} is a folder. Give a file's name, such as {path / 'cuebook.zip'}.")
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        try:
            with archive.open_backup(path) as earlier:
                earlier.getinfo(archive.MANIFEST)
        except (Refused, KeyError) as error:
            raise Refused(f"{path} exists, and is not a backup. Choose another name.") from error
        if not Project.objects.exists():
            raise Refused(
                f"This Cuebook is empty, so {path} was not replaced. "
                "Check CUEBOOK_HOME and DATABASE_URL."
            )


@contextmanager
def _draft_of(path: Path) -> Iterator[IO[bytes]]:
    try:
        descriptor, name = tempfile.mkstemp(".part", f"{path.name}.", path.parent)
    except OSError as error:
        reason = outage_reason(error) or f"{error.strerror}."
        raise Refused(f"{path} cannot be written. {reason}") from error
    try:
        with os.fdopen(descriptor, "wb") as draft:
            yield draft
            draft.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def _snapshot() -> Iterator[None]:
    """A transaction that sees one moment, and that makes no writer wait."""
    # Not `atomic`, which on SQLite begins by taking the write lock.
    isolation = "" if connection.vendor == "sqlite" else "ISOLATION LEVEL REPEATABLE READ READ ONLY"
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {isolation}")
        try:
            # The moment is that of the first read.
            cursor.execute("SELECT count(*) FROM django_migrations")
            yield
        finally:
            cursor.execute("ROLLBACK")


def _write(
    draft: IO[bytes], names: set[str], missing: set[str], progress: Progress
) -> BackupManifest | None:
    """None if a file was deleted before it could be copied."""
    draft.seek(0)
    draft.truncate()
    models = tables.kept_models(apps)
    with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as backup:
        for done, name in enumerate(sorted(names)):
            progress(done, len(names), "Files")
            try:
                _copy(name, backup)
            except FileNotFoundError:
                return None
        for tokenizer in sorted(Path(os.environ["CUEBOOK_TOKENIZERS"]).glob("*.json")):
            backup.writestr(archive.TOKENIZERS + tokenizer.name, tokenizer.read_bytes())

        described = {
            label: TableEntry(
                list(tables.fields_of(model)), model._base_manager.count(), tables.last_id(model)
            )
            for label, model in models.items()
        }
        done, total = 0, sum(table.rows for table in described.values())
        for label, model in models.items():
            with backup.open(archive.table_entry(label), "w", force_zip64=True) as entry:
                for line in tables.dump(model):
                    entry.write(line)
                    done += 1
                    if done % 1000 == 1:
                        progress(done, total, "Rows")

        kept_apps = {model._meta.app_label for model in models.values()}
        leaves = MigrationLoader(None).graph.leaf_nodes()
        manifest = BackupManifest(
            format=archive.FORMAT,
            cuebook=version("cuebook"),
            created_at=timezone.now(),
            migrations=[leaf for leaf in leaves if leaf[0] in kept_apps],
            tables=described,
            missing_files=sorted(missing),
        )
        backup.writestr(archive.MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    return manifest


def _copy(name: str, backup: ZipFile) -> None:
    # A ZipInfo of our own is stored without compression: nearly every file is packed already.
    info = ZipInfo(archive.FILES + name)
    with default_storage.open(name) as stored, backup.open(info, "w", force_zip64=True) as entry:
        shutil.copyfileobj(stored, entry)
