from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from studio.backups.restoring import restore_backup
from studio.management import base


class Command(base.Command):
    help = (
        "Restore a backup into an empty home. "
        "It may come from SQLite or PostgreSQL, and from this or any earlier version."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="made by `cuebook backup`")

    def run(self, file: Path, **options: Any) -> base.Report:
        with base.progress_bar("Restore") as progress:
            manifest = restore_backup(file, progress)
        made = f"{manifest.created_at:%Y-%m-%d %H:%M} UTC"
        data = {"created_at": manifest.created_at, "cuebook": manifest.cuebook, **manifest.contents}
        return base.Report(data, f"Restored {manifest}, as of {made}. Start with `cuebook serve`.")
