from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from memory.store.projects import ensure_project
from studio.accounts.credentials import local_owner
from studio.imports.enqueue import import_job
from studio.imports.report import as_lines, headline, pass_mark_question
from studio.management import base


class Command(base.Command):
    help = "Import files and folders of runs into a project, then replay them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
        parser.add_argument("--project", required=True, metavar="P", help="created if need be")
        parser.add_argument(
            "--batch", default="", metavar="NAME", help="by default, named after what is given"
        )
        parser.add_argument("--no-replay", action="store_true", help="import only")

    def run(
        self, paths: list[Path], project: str, batch: str, no_replay: bool, **options: Any
    ) -> base.Report:
        owner = local_owner()
        found, _ = ensure_project(project, owner)
        result = self.finish(import_job(owner, found, paths, replay=not no_replay, batch=batch))
        lines = as_lines(result["rejected"], result["rejected_count"])
        for kind in ("repaired", "corrected", "overruled"):
            lines += as_lines(result[kind], result[f"{kind}_count"])
        if not result["runs"]:
            lines += as_lines(result["skipped"], result["skipped_count"])
        for line in lines:
            self.stderr.write(line)
        ok = bool(result["runs"]) and not result["rejected"]
        text = headline(result)
        if scores := result["needs_pass_mark"]:
            text += f"\n{pass_mark_question(found.slug, scores)}"
        return base.Report(result, text, ok)
