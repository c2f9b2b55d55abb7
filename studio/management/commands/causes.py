from argparse import ArgumentParser
from typing import Any

from annotation.causes import editing
from annotation.causes.asking import estimate_grouping
from annotation.causes.grouping import Grouping
from annotation.suggestions.refresh import refresh_for_filters
from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.store.access import get_project
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.causes import jobs
from studio.jobs.models import Job
from studio.llm.specs import model_names, model_spec
from studio.management import base
from studio.management.spending import SpendingCommand

FOR_A_MODEL = ("model", "requests", "replies", "resume", "estimate", "max_tokens", "limit")


class Command(SpendingCommand):
    help = "Group a project's failures into named causes, with a model if there is one."
    kind = jobs.KIND

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--model", default="", help="a configured model; default: the first")
        add("--no-model", action="store_true", help="go by reasons and likeness alone")
        add("--regroup", action="store_true", help="start again, keeping people's edits")

    def run(self, **options: Any) -> base.Report:
        self.user = local_owner()
        self.project = get_project(self.user, options["project"])
        wants_model = [name for name in FOR_A_MODEL if options[name]]
        if options["no_model"] and wants_model:
            raise Refused(f"--no-model does not go with --{wants_model[0].replace('_', '-')}.")
        refresh_for_filters(self.project.runs.filter(outcome="failure"))
        if wants_model or (model_names() and not options["no_model"]):
            return super().run(**options)
        if options["regroup"]:
            editing.regroup(self.user, self.project)
        return self.report({"pending": 0})

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        failures = jobs.unsorted(Grouping(self.user, self.project), options["regroup"])
        spec = model_spec(self.model(options["model"]))
        return estimate_grouping(spec, len(failures[: options["limit"]]))

    def create_job(self, options: dict[str, Any]) -> Job | None:
        model, regroup, limit = self.model(options["model"]), options["regroup"], options["limit"]
        return jobs.grouping_job(self.user, self.project, model, regroup=regroup, limit=limit)

    def report(self, result: dict[str, Any]) -> base.Report:
        if result.get("pending"):
            return base.Report(result, "")
        causes = Grouping(self.user, self.project).causes
        lines = [f"{len(cause.members):>7,}  {base.printable(cause.name)}" for cause in causes]
        if "sorted" in result:
            fit_none = f", and {result['unsorted']:,} fit no cause" if result["unsorted"] else ""
            lines.append(f"The model sorted {counted(result['sorted'], 'failure')}{fit_none}.")
        if failed := result.get("failed"):
            lines.append(f"{failed:,} could not be sorted.")
        text = "\n".join(filter(None, [*lines, result.get("reason")])) or "No run has failed."
        listed = [{"name": cause.name, "runs": cause.runs} for cause in causes]
        return base.Report(result | {"causes": listed}, text, ok=not result.get("reason"))
