"""What all of Cuebook's commands share: the database, `--json`, progress and exit statuses."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

import msgspec
from django.core.management.base import BaseCommand, CommandParser

from memory.errors import Refused
from memory.progress import Progress
from studio.cleanup.finishing import finish_deletions
from studio.jobs.cores import on_every_core
from studio.jobs.models import Job
from studio.jobs.running import run_here
from studio.system.database import prepare_database
from studio.system.outages import outage_reason

DJANGO_OPTIONS = {
    "version",
    "verbosity",
    "settings",
    "pythonpath",
    "traceback",
    "no_color",
    "force_color",
}


class Report(NamedTuple):
    data: Any
    """What `--json` prints."""
    text: str
    """What is printed otherwise."""
    ok: bool = True
    """False when something was refused or failed, which makes the exit status 1."""


class Command(BaseCommand):
    """Subclasses give `help`, `add_arguments` and `run`, and raise `Refused` to fail."""

    requires_system_checks: list[str] = []

    def run(self, *args: Any, **options: Any) -> Report:
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand.replace("_", "-"), **kwargs)
        parser.add_argument("--json", action="store_true", help="print one JSON document")
        for action in parser._actions:
            if action.dest in DJANGO_OPTIONS:
                action.help = argparse.SUPPRESS
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            prepare_database()
            finish_deletions()
            # Libraries print as they please, and with --json only the document may get out.
            with redirect_stdout(sys.stderr):
                report = self.run(**options)
        except Exception as error:
            reason = str(error) if isinstance(error, Refused) else outage_reason(error)
            if reason is None:
                raise
            self.stderr.write(reason)
            report = Report({"error": reason}, "", ok=False)
        except KeyboardInterrupt:
            sys.exit("Interrupted. What was finished before this is kept.")
        if options["json"]:
            self.stdout.write(msgspec.json.encode(report.data).decode())
        elif report.text:
            self.stdout.write(report.text)
        if not report.ok:
            sys.exit(1)

    def finish(self, job: Job) -> dict[str, Any]:
        """Do a job that no worker was told of, under a progress bar, and give its result."""
        with on_every_core(job), progress_bar(job.title) as progress:
            job = run_here(job, progress)
        if job.state not in (Job.State.DONE, Job.State.PAUSED):
            raise Refused(job.error or f"{job.title} was cancelled.")
        return job.result


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.fields[note]}", markup=False),
    )
    with rich.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None, note="")

        def show(done: int, total: int | None = None, note: str = "") -> None:
            bar.update(task, completed=done, total=total, note=note)

        yield show
        bar.update(task, completed=1, total=1)


def printable(text: str) -> str:
    """For text from a run, whose control codes must not reach the terminal."""
    return "".join(filter(str.isprintable, text))


def positive(text: str) -> int:
    """An argparse type."""
    value = int(text)
    if value < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return value
