from argparse import ArgumentParser
from typing import Any

from django.db.models import QuerySet
from msgspec.structs import replace

from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.policies import POLICIES
from memory.settings import PAPER, RECALL_MODES, REMINDER_MODES, MemorySettings, for_trigger
from memory.store.models import Run
from memory.store.replays import keep_project_settings
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.specs import EXTRACTIVE
from studio.management import base
from studio.management.spending import SpendingCommand
from studio.replays import enqueue
from studio.replays.model_replays import estimate_replays


class Command(SpendingCommand):
    help = "Make a new replay of each run. Options replace the project's settings for this replay."
    kind = enqueue.REPLAY_JOB

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        tokens: dict[str, Any] = {"type": base.positive, "metavar": "N"}
        add(
            "--engine",
            choices=[EXTRACTIVE, "model"],
            help="what writes cues, recalls and reminders (default: extractive)",
        )
        add("--model", metavar="NAME", help="a model named in settings.toml (default: the first)")
        add("--paper", action="store_true", help="start from the paper's budget")
        add("--trigger-tokens", help="page past this size; other sizes follow from it", **tokens)
        add("--page-tokens", help="the most that one page holds", **tokens)
        add("--policy", choices=POLICIES, metavar="NAME", help="one of %(choices)s")
        add("--recall", choices=RECALL_MODES, help="how a recall is answered")
        add("--reminders", choices=REMINDER_MODES, help="when the agent is reminded")
        add(
            "--outcome",
            choices=["success", "failure", "unknown"],
            default="",
            help="replay only the runs that ended so",
        )

    def calls_model(self, options: dict[str, Any]) -> bool:
        wants_model = bool(options["model"] or self.files)
        if options["engine"] == EXTRACTIVE and wants_model:
            other = "--model" if options["model"] else "the request files"
            raise Refused(f"The extractive engine calls no model. Leave out --engine or {other}.")
        return wants_model or options["engine"] == "model"

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        return estimate_replays(*self._chosen(options))

    def create_job(self, options: dict[str, Any]) -> Job:
        runs, settings = self._chosen(options)
        engine = self.model(options["model"]) if self.calls_model(options) else EXTRACTIVE
        return enqueue.replay_job(self.user, self.project, runs, settings, engine, spread=False)

    def report(self, result: dict[str, Any]) -> base.Report:
        text = f"Replayed {counted(result['replayed'], 'run')}."
        if "calls" in result:
            text += (
                f" {counted(result['sent'], 'call')} sent and {result['spent']:,} tokens spent."
                f" The replays hold {counted(result['failures'], 'failed call')}."
            )
        if result.get("reason"):
            text += f" The commonest failure: {result['reason']}"
        return base.Report(result, text)

    def _chosen(self, options: dict[str, Any]) -> tuple[QuerySet[Run], MemorySettings]:
        settings = _changed(
            PAPER if options["paper"] else keep_project_settings(self.project), options
        )
        enqueue.check_settings(settings)
        runs = enqueue.chosen_runs(self.user, self.project, options["outcome"], options["limit"])
        return runs, settings


def _changed(settings: MemorySettings, options: dict[str, Any]) -> MemorySettings:
    if options["trigger_tokens"] not in (None, settings.trigger_tokens):
        settings = for_trigger(options["trigger_tokens"], base=settings)
    names = ("page_tokens", "policy", "recall", "reminders")
    return replace(settings, **{name: options[name] for name in names if options[name]})
