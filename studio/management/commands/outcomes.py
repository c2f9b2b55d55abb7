from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from memory.errors import Refused
from memory.grades.outcome_table import MAX_BYTES
from memory.store.access import get_project
from memory.store.outcome_import import set_outcomes
from memory.text.prose import counted
from memory.text.storable import storable
from studio.accounts.credentials import local_owner
from studio.imports.report import as_lines
from studio.management import base


class Command(base.Command):
    help = "Set runs' outcomes from a CSV file with an outcome column, and run_id or task_id."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--project", required=True, metavar="P")

    def run(self, file: Path, project: str, **options: Any) -> base.Report:
        owner = local_owner()
        try:
            with file.open("rb") as stream:
                content = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise Refused(storable(f"{file} cannot be read: {error.strerror}.")) from None
        result = set_outcomes(get_project(owner, project), owner, storable(file.name), content)
        for line in as_lines(result["rejected"], result["rejected_count"]):
            self.stderr.write(line)
        text = (
            f"{counted(result['changed'], 'outcome')} changed, {result['unchanged']:,} unchanged."
        )
        return base.Report(result, text, not result["rejected"])
