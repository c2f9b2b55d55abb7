import sys
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from msgspec.structs import replace

from memory.policies import POLICIES
from memory.settings import PAPER, RECALL_MODES, REMINDER_MODES, MemorySettings, for_trigger
from memory.store.access import get_project
from memory.store.replays import project_settings
from studio.accounts.credentials import local_owner
from studio.management import base
from studio.model_specs import EXTRACTIVE, model_names
from studio.replays import starting
from studio.replays.commanding import SpendingCommand
from studio.replays.model_replays import estimate_replays


class Command(SpendingCommand):
    help = "Make a new replay of each run. Options replace the project's settings for this replay."
    kind = starting.REPLAY_JOB

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--engine", choices=[EXTRACTIVE, "model"], help="default: extractive")
        parser.add_argument("--model", metavar="NAME", help="a model named in settings.toml")
        parser.add_argument("--paper", action="store_true", help="start from the paper's budget")
        parser.add_argument("--trigger-tokens", type=base.positive, metavar="N")
        parser.add_argument("--page-tokens", type=base.positive, metavar="N")
        parser.add_argument("--policy", choices=POLICIES)
        parser.add_argument("--recall", choices=RECALL_MODES)
        parser.add_argument("--reminders", choices=REMINDER_MODES)
        parser.add_argument("--outcome", choices=["success", "failure", "unknown"], default="")

    def run(self, **options: Any) -> base.Report:
        user = local_owner()
        project = get_project(user, options["project"])
        if options["resume"]:
            return _report(self.resume(project, options["resume"], options["max_tokens"]))
        settings = _changed(PAPER if options["paper"] else project_settings(project), options)
        starting.check_settings(settings)
        runs = starting.chosen_runs(user, project, options["outcome"], options["limit"])
        engine = options["engine"] or ("model" if options["model"] else EXTRACTIVE)
        if engine == "model":
            engine = options["model"] or next(iter(model_names()), "")
        if engine != EXTRACTIVE or options["estimate"]:
            expected = estimate_replays(runs, settings)
            if options["estimate"]:
                return base.Report(asdict(expected) | {"tokens": expected.tokens}, str(expected))
            print(expected, file=sys.stderr)
        cap = options["max_tokens"]
        job = starting.replay_job(user, project, runs, settings, engine, cap, spread=False)
        return _report(self.spend(job))


def _changed(settings: MemorySettings, options: dict[str, Any]) -> MemorySettings:
    if options["trigger_tokens"] not in (None, settings.trigger_tokens):
        settings = for_trigger(options["trigger_tokens"], base=settings)
    names = ("page_tokens", "policy", "recall", "reminders")
    return replace(settings, **{name: options[name] for name in names if options[name]})


def _report(result: dict[str, Any]) -> base.Report:
    text = f"Replayed {starting.counted(result['replayed'], 'run')}."
    if "calls" in result:
        text += (
            f" {result['calls']:,} model calls, of which {result['failures']:,} failed;"
            f" {result['spent']:,} tokens spent."
        )
    return base.Report(result, text)
