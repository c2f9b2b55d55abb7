from argparse import ArgumentParser
from typing import Any

from memory.errors import Refused
from memory.store.access import get_project
from studio.accounts.credentials import local_owner
from studio.imports.enqueue import originals_job
from studio.imports.report import headline, problem_lines
from studio.imports.rereading import originals_of
from studio.management import base


class Command(base.Command):
    help = "Read a project's original files again, with today's readers. Labels follow their turns."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True, metavar="P")
        parser.add_argument(
            "--run", type=base.positive, nargs="+", metavar="ID", help="only these runs' files"
        )
        parser.add_argument("--no-replay", action="store_true", help="read only")

    def run(
        self, project: str, run: list[int] | None, no_replay: bool, **options: Any
    ) -> base.Report:
        owner = local_owner()
        found = get_project(owner, project)
        if not (originals := originals_of(found, run)):
            raise Refused(f"{found.name} has no {'such ' * bool(run)}run that came from a file.")
        result = self.finish(originals_job(owner, found, originals, replay=not no_replay))
        for line in problem_lines(result):
            self.stderr.write(line)
        return base.Report(result, headline(result), not result["rejected"])
