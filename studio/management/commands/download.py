import os
import secrets
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from memory.errors import Refused
from memory.store.access import get_project
from memory.store.models import Run
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.imports import downloads
from studio.management import base


class Command(base.Command):
    help = "Write a project's runs, with their replays and labels, as Cuebook JSON Lines."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True, metavar="P")
        parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="a new file")
        parser.add_argument("--atif", action="store_true", help="write a ZIP of ATIF files instead")

    def run(self, project: str, out: Path, atif: bool, **options: Any) -> base.Report:
        owner = local_owner()
        runs = get_project(owner, project).runs.order_by("pk")
        total = runs.count()
        with base.progress_bar(f"Write {out.name}") as progress:

            def each() -> Iterator[Run]:
                for done, run in enumerate(downloads.each_of(runs)):
                    progress(done, total)
                    yield run

            chunks = downloads.atif_archive(each()) if atif else downloads.json_lines(owner, each())
            try:
                _write_whole(out, chunks)
            except OSError as error:
                raise Refused(
                    f"{out} cannot be written: {error.strerror}. Choose another."
                ) from None
        return base.Report(
            {"runs": total, "file": str(out)}, f"Wrote {counted(total, 'run')} to {out}."
        )


def _write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """The file gets its name only once all of it is on the disk."""
    _check_new(path)
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        _check_new(path)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise Refused(f"{path} exists, and a download replaces nothing. Choose another name.")
