from argparse import ArgumentParser
from typing import Any

from memory.store.access import get_project
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.management import base
from studio.suggestions import jobs


class Command(base.Command):
    help = "Ask a model for the pivot of each failed or ungraded run, to improve the suggestions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True, metavar="P")
        parser.add_argument("--model", default="", help="a configured model; default: the first")
        parser.add_argument(
            "--max-tokens", type=base.positive, metavar="N", help="the most to spend"
        )
        parser.add_argument("--estimate", action="store_true", help="only say what it would cost")

    def run(
        self, project: str, model: str, max_tokens: int | None, estimate: bool, **options: Any
    ) -> base.Report:
        user = local_owner()
        found = get_project(user, project)
        runs = jobs.unjudged_runs(user, found, model)
        count, tokens = runs.count(), jobs.estimate(runs, model)
        cost = f"{counted(count, 'run')} to judge, at about {tokens:,} tokens."
        if estimate:
            return base.Report({"runs": count, "tokens": tokens}, cost)
        if not count:
            return base.Report(
                {"judged": 0, "unjudged": 0, "reason": ""}, "No run is left to judge."
            )
        self.stderr.write(cost, style_func=str)
        result = self.finish(jobs.judging_job(user, found, model, max_tokens))
        text = f"Judged {counted(result['judged'], 'run')}."
        if result["unjudged"]:
            text += f" {result['unjudged']:,} could not be judged. {result['reason']}"
        return base.Report(result, text, ok=not result["unjudged"])
