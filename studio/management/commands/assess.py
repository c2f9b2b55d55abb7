from argparse import ArgumentParser
from typing import Any

from memory.llm.cost import CostEstimate
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.specs import Committee, panel
from studio.management import base
from studio.management.spending import SpendingCommand
from studio.replays import enqueue
from studio.replays.scoring import estimate_scoring, unscored_recalls


class Command(SpendingCommand):
    help = "Have models score the recalls of each run's newest replay. They count as model labels."
    kind = enqueue.SCORING_JOB

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--committee", nargs="+", metavar="NAME", help="the models that write references"
        )
        parser.add_argument("--assessor", metavar="NAME", help="the model that gives the scores")

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        chosen, recalls = self._chosen(options)
        return estimate_scoring(recalls, len(chosen.committee))

    def create_job(self, options: dict[str, Any]) -> Job | None:
        chosen, recalls = self._chosen(options)
        if self.files and not recalls:
            return None
        return enqueue.scoring_job(self.user, self.project, recalls, chosen)

    def report(self, result: dict[str, Any]) -> base.Report:
        if not result:
            return base.Report({"scored": 0, "unscored": 0}, "No recall is left to score.")
        text = f"Scored {counted(result['scored'], 'recall')}, for {result['spent']:,} tokens."
        if result["unscored"]:
            text += f" {result['unscored']:,} could not be scored. {result['reason']}"
        text = "\n".join([text, *result.get("warnings", ())])
        return base.Report(result, text, ok=not result["unscored"])

    def _chosen(self, options: dict[str, Any]) -> tuple[Committee, list[int]]:
        usual = panel(options["committee"], options["assessor"])
        chosen = Committee(tuple(map(self.model, usual.committee)), self.model(usual.assessor))
        recalls = unscored_recalls(self.user, self.project, chosen.assessor)
        return chosen, recalls[: options["limit"]]
