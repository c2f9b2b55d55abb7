from argparse import ArgumentParser
from typing import Any

from memory.llm.cost import CostEstimate
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.management import base
from studio.management.spending import SpendingCommand
from studio.suggestions import jobs


class Command(SpendingCommand):
    help = "Ask a model for the pivot of each failed or ungraded run, to improve the suggestions."
    kind = jobs.KIND

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--model", default="", help="a configured model; default: the first")

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        model = self.model(options["model"])
        runs = jobs.unjudged_runs(self.user, self.project, model)
        return jobs.estimate(runs[: options["limit"]], model)

    def estimate_report(self, expected: CostEstimate) -> base.Report:
        report = super().estimate_report(expected)
        return report._replace(data=report.data | {"runs": expected.calls})

    def create_job(self, options: dict[str, Any]) -> Job | None:
        model = self.model(options["model"])
        if not jobs.unjudged_runs(self.user, self.project, model).exists():
            return None
        return jobs.judging_job(self.user, self.project, model, limit=options["limit"])

    def report(self, result: dict[str, Any]) -> base.Report:
        if not result:
            nothing = {"judged": 0, "unjudged": 0, "reason": ""}
            return base.Report(nothing, "No run is left to judge.")
        text = f"Judged {counted(result['judged'], 'run')}."
        if result["unjudged"]:
            text += f" {result['unjudged']:,} could not be judged. {result['reason']}"
        return base.Report(result, text, ok=not result["unjudged"])
