from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.http import QueryDict

from annotation.selection.filters import filtered_runs
from annotation.selection.listing import Listing
from annotation.suggestions.refresh import refresh_for_filters
from memory.errors import Refused
from memory.store.access import get_project
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.causes.documents import FORMATS
from studio.causes.report import build_report
from studio.management import base


class Command(base.Command):
    help = "Write up the causes of a project's failures, as Markdown or one HTML file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--project", required=True, metavar="P", help="the project's name")
        add("--out", required=True, type=Path, metavar="FILE", help="ends in .md or .html")
        add("--runs", default="", metavar="FILTER", help="only these, such as batch=nightly")

    def run(self, **options: Any) -> base.Report:
        user, path = local_owner(), options["out"]
        project = get_project(user, options["project"])
        if (ending := path.suffix.lower().removeprefix(".")) not in FORMATS:
            raise Refused(f"The name of the report must end in .md or .html, and is {path.name}.")
        filtered_runs(user, project, options["runs"])  # Refuses a mistyped filter.
        refresh_for_filters(project.runs.filter(outcome="failure"))
        listing = Listing(user, project, QueryDict(options["runs"].lstrip("?")))
        report = build_report(user, project, listing)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(FORMATS[ending].write(report), encoding="utf-8")
        except OSError as error:
            raise Refused(f"{path} cannot be written: {error.strerror}.") from error
        causes, failures = len(report.causes), sum(len(cause.runs) for cause in report.causes)
        return base.Report(
            {"out": str(path), "causes": causes, "failures": failures},
            f"Wrote {counted(causes, 'cause')} of {counted(failures, 'failure')} to {path}.",
        )
