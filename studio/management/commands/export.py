"""`cuebook export`."""

from argparse import SUPPRESS
from pathlib import Path
from typing import Any, get_args

from django.core.management.base import CommandParser

from annotation.datasets.files import ROW_FILES
from annotation.datasets.kinds import KINDS
from annotation.datasets.manifest import Manifest
from annotation.datasets.recipe import CALLS, Recipe, Rows, read_recipe
from annotation.datasets.trainers import TRAINERS
from annotation.suggestions.refresh import refresh_for_filters
from memory.errors import Refused
from memory.store.access import get_project
from studio.accounts.credentials import local_owner
from studio.datasets.folders import replaceable_files, write_into
from studio.datasets.jobs import export_job
from studio.datasets.models import Dataset
from studio.management import base
from studio.serving.scratch import use_scratch_folder

NUMBERS = {
    "--min-rating": (float, "what a recall needs on each criterion (7)"),
    "--silence-ratio": (float, "silences for each reminder (1)"),
    "--min-turns": (int, "leave out shorter runs"),
    "--max-tokens": (int, "leave out longer rows"),
    "--validation-share": (float, "the share of tasks to hold out, from 0 to 0.5 (0.1)"),
    "--outcome-weight": (float, "for oat: the outcome's share of the reward (0.5)"),
}
SWITCHES = {
    "--successful-only": "only runs that succeeded; with --min-turns, SAM's filter",
    "--grounded-only": "leave out rows whose evidence is not in their prompt (the default)",
    "--include-drafts": "also pivots that a model drafted and nobody accepted, flagged",
    "--helped-only": "only reminders that helped in a pivot test",
    "--varying-only": "only pivots where a test found the agent both right and wrong",
    "--include-extractive": "also extractive text that no person approved",
    "--include-incomplete": "also runs with parts missing",
    "--scrub-emails": "give each real e-mail address a stand-in (the default)",
}


class Command(base.Command):
    help = "Build a dataset version from a project's runs and labels, and write it to a folder."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--project",
            required=True,
            action="append",
            help="the project's name; repeat it to draw on several. The first keeps the version",
        )
        parser.add_argument("--kind", required=True, choices=KINDS, help="what each row holds")
        parser.add_argument(
            "--out",
            required=True,
            type=Path,
            metavar="DIR",
            help="replaces an earlier export there",
        )
        add = parser.add_argument_group("recipe", argument_default=SUPPRESS).add_argument
        add(
            "--format",
            choices=[*TRAINERS, *ROW_FILES],
            help="the trainer (trl), or for labels the file type (jsonl)",
        )
        add("--rows", choices=get_args(Rows), help="for a memory model, or the acting agent")
        add("--runs", metavar="FILTER", help="as in the run list: 'outcome=failure&q=refund'")
        add("--calls", nargs="+", choices=CALLS, help="which memory calls (all)")
        add("--tool-calls", choices=("native", "text"), help="text suits any chat template")
        for flag, (number, text) in NUMBERS.items():
            add(flag, type=number, metavar="N", help=text)
        for flag, text in SWITCHES.items():
            add(flag, action="store_true", help=text)
        add(
            "--keep-ungrounded",
            action="store_false",
            dest="grounded_only",
            help="keep and flag the rows whose evidence is not in their prompt",
        )
        add(
            "--keep-credentials",
            action="store_false",
            dest="scrub_credentials",
            help="do not remove keys and passwords",
        )
        add(
            "--keep-emails",
            action="store_false",
            dest="scrub_emails",
            help="do not replace e-mail addresses",
        )

    def run(self, *args: Any, **options: Any) -> base.Report:
        user, folder = local_owner(), options["out"].expanduser().resolve()
        name, *options["projects"] = options["project"]
        project = get_project(user, name)
        # A command may be the first thing that runs after an upgrade, with no worker.
        refresh_for_filters(project.runs.all())
        recipe = read_recipe({k: v for k, v in options.items() if k in Recipe.__struct_fields__})
        replaceable_files(folder)
        use_scratch_folder()
        job = export_job(user, project, recipe)
        try:
            result = self.finish(job)
        except Refused as refusal:
            job.refresh_from_db()
            self.stderr.write(str(refusal))
            nothing = {"error": str(refusal), "rows": 0, "files": [], "dropped": {}}
            return base.Report(nothing | job.result, "", ok=False)
        dataset = Dataset.objects.get(pk=result["dataset"])
        paths = write_into(folder, dataset)
        manifest = dataset.manifest
        data = {
            **result,
            "rows": manifest.rows,
            "splits": manifest.splits,
            "files": [str(path) for path in paths],
            "dropped": manifest.dropped,
            "flags": manifest.flags,
            "warnings": manifest.warnings,
        }
        return base.Report(data, _summary(dataset.version, manifest, folder))


def _summary(version: int, manifest: Manifest, folder: Path) -> str:
    splits = ", ".join(f"{rows:,} {split}" for split, rows in manifest.splits.items())
    rows = f"{manifest.rows:,} {'row' if manifest.rows == 1 else 'rows'}"
    lines = [f"Version {version}: {rows}{f' ({splits})' if splits else ''} in {folder}"]
    if manifest.dropped:
        lines += ["Left out:", *(f"{n:>9,}  {why}" for why, n in manifest.dropped.items())]
    lines += manifest.warnings
    if manifest.command:
        lines += ["To train, in that folder:", manifest.command]
    return "\n".join(lines)
