import sys
from argparse import ArgumentParser
from typing import Any

from memory.store.access import get_project
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.llm.specs import panel
from studio.management import base
from studio.management.spending import SpendingCommand, estimate_report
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

    def run(self, **options: Any) -> base.Report:
        user = local_owner()
        project = get_project(user, options["project"])
        if options["resume"]:
            return _report(self.resume(project, options["resume"], options["max_tokens"]))
        chosen = panel(options["committee"], options["assessor"])
        recalls = unscored_recalls(user, project, chosen.assessor)[: options["limit"]]
        expected = estimate_scoring(recalls, len(chosen.committee))
        if options["estimate"]:
            return estimate_report(expected)
        job = enqueue.scoring_job(user, project, recalls, chosen, options["max_tokens"])
        print(expected, file=sys.stderr)
        return _report(self.spend(job))


def _report(result: dict[str, Any]) -> base.Report:
    text = f"Scored {counted(result['scored'], 'recall')}, for {result['spent']:,} tokens."
    if result["unscored"]:
        text += f" {result['unscored']:,} could not be scored. {result['reason']}"
    text = "\n".join([text, *result.get("warnings", ())])
    return base.Report(result, text, ok=not result["unscored"])
