from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from memory.errors import Refused
from memory.formats import parse_mapping
from memory.store.grades import count_reasons
from memory.store.mappings import keep_mapping
from memory.store.models import Project
from memory.store.projects import ensure_project
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.imports.enqueue import import_job
from studio.imports.report import headline, pass_mark_question, problem_lines
from studio.management import base

REASONS_SHOWN = 5


class Command(base.Command):
    help = "Import files and folders of runs into a project, then replay them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
        parser.add_argument("--project", required=True, metavar="P", help="created if need be")
        parser.add_argument(
            "--batch", default="", metavar="NAME", help="by default, named after what is given"
        )
        parser.add_argument(
            "--mapping",
            type=Path,
            metavar="FILE",
            help="for an unknown layout; the project keeps it",
        )
        parser.add_argument("--no-replay", action="store_true", help="import only")

    def run(
        self,
        paths: list[Path],
        project: str,
        batch: str,
        mapping: Path | None,
        no_replay: bool,
        **options: Any,
    ) -> base.Report:
        owner = local_owner()
        written = _read_mapping(mapping) if mapping else ""
        found, _ = ensure_project(project, owner)
        if written:
            keep_mapping(found, written)
        result = self.finish(import_job(owner, found, paths, replay=not no_replay, batch=batch))
        for line in problem_lines(result):
            self.stderr.write(line)
        ok = bool(result["runs"]) and not result["rejected"]
        text = headline(result)
        text += _how_runs_fail(found)
        if scores := result["needs_pass_mark"]:
            text += f"\n{pass_mark_question(found.slug, scores)}"
        if result["outdated"]:
            text += "\nFor today's reading, with labels carried over:"
            text += f"\n  cuebook reread --project {found.slug}"
        if result["unmapped"]:
            text += (
                "\nGive a mapping with --mapping FILE, or write one on the project's Import page."
            )
        return base.Report(result, text, ok)


def _how_runs_fail(project: Project) -> str:
    ways = count_reasons(project.runs.filter(outcome="failure"))[:REASONS_SHOWN]
    lines = [f"\n  {base.printable(way.title)}: {counted(way.runs, 'run')}" for way in ways]
    return f"\nHow the runs of {project.slug} fail:{''.join(lines)}" if lines else ""


def _read_mapping(file: Path) -> str:
    try:
        written = file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Refused(f"The mapping {file} cannot be read as UTF-8 text: {error}.") from error
    parse_mapping(written)
    return written
