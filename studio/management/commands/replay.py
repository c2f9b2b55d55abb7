import sys
from argparse import ArgumentParser
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.policies import POLICIES
from memory.settings import PAPER, RECALL_MODES, REMINDER_MODES, MemorySettings, for_trigger
from memory.store.access import get_project
from memory.store.replays import project_settings
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.llm.specs import EXTRACTIVE, model_names
from studio.management import base
from studio.management.spending import SpendingCommand, estimate_report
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

    def run(self, **options: Any) -> base.Report:
        user = local_owner()
        project = get_project(user, options["project"])
        if options["resume"]:
            return _report(self.resume(project, options["resume"], options["max_tokens"]))
        settings = _changed(PAPER if options["paper"] else project_settings(project), options)
        enqueue.check_settings(settings)
        runs = enqueue.chosen_runs(user, project, options["outcome"], options["limit"])
        engine = _engine(options["engine"], options["model"])
        if options["estimate"]:
            return estimate_report(estimate_replays(runs, settings))
        cap = options["max_tokens"]
        job = enqueue.replay_job(user, project, runs, settings, engine, cap, spread=False)
        if engine != EXTRACTIVE:
            print(estimate_replays(runs, settings), file=sys.stderr)
        return _report(self.spend(job))


def _engine(kind: str | None, model: str | None) -> str:
    if kind == EXTRACTIVE and model:
        raise Refused("The extractive engine calls no model. Leave out --engine or --model.")
    if kind == "model" or model:
        return model or next(iter(model_names()), "")
    return EXTRACTIVE


def _changed(settings: MemorySettings, options: dict[str, Any]) -> MemorySettings:
    if options["trigger_tokens"] not in (None, settings.trigger_tokens):
        settings = for_trigger(options["trigger_tokens"], base=settings)
    names = ("page_tokens", "policy", "recall", "reminders")
    return replace(settings, **{name: options[name] for name in names if options[name]})


def _report(result: dict[str, Any]) -> base.Report:
    text = f"Replayed {counted(result['replayed'], 'run')}."
    if "calls" in result:
        text += (
            f" {counted(result['sent'], 'call')} sent and {result['spent']:,} tokens spent."
            f" The replays hold {counted(result['failures'], 'failed call')}."
        )
    if result.get("reason"):
        text += f" The commonest failure: {result['reason']}"
    return base.Report(result, text)
