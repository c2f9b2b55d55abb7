from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from studio.backups.saving import save_backup
from studio.management import base


class Command(base.Command):
    help = (
        "Write everything to one archive, even while Cuebook is serving. "
        "The settings file is left out, since it can hold keys."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", type=Path, metavar="FILE", help="an earlier backup of this name is replaced"
        )

    def run(self, file: Path, **options: Any) -> base.Report:
        with base.progress_bar("Back up") as progress:
            manifest = save_backup(file, progress)
        for name in manifest.missing_files:
            self.stderr.write(f"{name} is missing from the storage, and so from the backup.")
        size = file.stat().st_size
        data = {"file": str(file), "bytes": size, **manifest.contents}
        data["missing_files"] = manifest.missing_files
        return base.Report(data, f"Wrote {manifest} to {file} ({size / 1e6:,.1f} MB).")
