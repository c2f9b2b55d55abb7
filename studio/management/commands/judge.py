from argparse import ArgumentParser
from typing import Any

from django.db.models import QuerySet

from annotation.selection.filters import filtered_runs
from memory.llm.cost import CostEstimate
from memory.store.models import Run
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.management import base
from studio.management.spending import SpendingCommand
from studio.suggestions import jobs


class Command(SpendingCommand):
    help = "Have a model draft a diagnosis of each failed or ungraded run."
    kind = jobs.KIND

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--model", default="", help="a configured model; default: the first")
        parser.add_argument(
            "--runs", default="", metavar="FILTER", help="only these, such as batch=nightly"
        )

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        runs = self._runs(options)
        self.run_count = runs.count()
        return jobs.estimate(runs, self.model(options["model"]))

    def estimate_report(self, expected: CostEstimate) -> base.Report:
        report = super().estimate_report(expected)
        return report._replace(data=report.data | {"runs": self.run_count})

    def create_job(self, options: dict[str, Any]) -> Job | None:
        if not (runs := self._runs(options)).exists():
            return None
        return jobs.judging_job(self.user, self.project, runs, self.model(options["model"]))

    def report(self, result: dict[str, Any]) -> base.Report:
        if not result:
            nothing = {"judged": 0, "unjudged": 0, "reason": ""}
            return base.Report(nothing, "No run is left to diagnose.")
        lines = [f"Drafted a diagnosis of {counted(result['judged'], 'run')}."]
        if result["unjudged"]:
            lines.append(f"{result['unjudged']:,} could not be diagnosed. {result['reason']}")
        text = " ".join([*lines, *result.get("warnings", ())])
        return base.Report(result, text, ok=not result["unjudged"])

    def _runs(self, options: dict[str, Any]) -> QuerySet[Run]:
        runs = filtered_runs(self.user, self.project, options["runs"])
        return jobs.undrafted(self.project, runs, self.model(options["model"]))[: options["limit"]]
