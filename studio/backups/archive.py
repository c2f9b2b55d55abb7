"""The backup format, which every later version must open.

A backup is a ZIP file that holds:

    cuebook-backup.json    the manifest
    tables/APP.MODEL.jsonl one JSON array for each row, in the order of the manifest's columns
    files/NAME             the default storage
    tokenizers/NAME.json   the tokenizers that memory settings name

The manifest names the migrations that gave the tables their shape. Restoring builds that shape,
fills it, and migrates on, so a change of models needs no change here, and `FORMAT` rises only when
this layout does. In return, a released migration is never edited or removed.
"""

from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from memory.errors import Refused

FORMAT = 1
MANIFEST = "cuebook-backup.json"
FILES = "files/"
TOKENIZERS = "tokenizers/"
HEADLINE_TABLES = {"projects": "store.project", "runs": "store.run", "labels": "annotation.label"}


class TableEntry(Struct, frozen=True):
    columns: list[str]
    rows: int
    last_id: int = 0
    """The highest id ever given out. Datasets name deleted runs, so no id is used twice."""


class BackupManifest(Struct, frozen=True, kw_only=True):
    format: int
    cuebook: str
    created_at: datetime
    migrations: list[tuple[str, str]]
    """The last of each app's."""
    tables: dict[str, TableEntry]
    missing_files: list[str] = []
    """Named by a row, and already gone from the storage."""

    @property
    def contents(self) -> dict[str, Any]:
        return {name: self.tables[label].rows for name, label in HEADLINE_TABLES.items()}

    def __str__(self) -> str:
        counts = [
            f"{count:,} {name.removesuffix('s') if count == 1 else name}"
            for name, count in self.contents.items()
        ]
        return f"{', '.join(counts[:-1])} and {counts[-1]}"


class _Stamp(Struct):
    """The fields that no format may change."""

    format: int
    cuebook: str


def table_entry(label: str) -> str:
    return f"tables/{label}.jsonl"


def open_backup(path: Path) -> ZipFile:
    try:
        return ZipFile(path)
    except BadZipFile as error:
        raise Refused(f"{path} is not a Cuebook backup, or it was cut short.") from error
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from error


def read_manifest(archive: ZipFile) -> BackupManifest:
    if MANIFEST not in archive.namelist():
        raise Refused(
            f"{archive.filename} is not a Cuebook backup. To import runs, use `cuebook ingest`."
        )
    text = archive.read(MANIFEST)
    stamp = msgspec.json.decode(text, type=_Stamp)
    if stamp.format > FORMAT:
        raise too_new(stamp.cuebook)
    return msgspec.json.decode(text, type=BackupManifest)


def too_new(version: str) -> Refused:
    return Refused(f"The backup is from a newer Cuebook, {version}. Upgrade this one first.")
