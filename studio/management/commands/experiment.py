from argparse import ArgumentParser
from io import StringIO
from pathlib import Path
from textwrap import fill
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.policies import POLICIES
from memory.rollouts.design import Design
from memory.rollouts.presets import PRESETS, TREES, TRIGGER_TOKENS, make_design
from memory.rollouts.tables import Table, tables
from memory.settings import REMINDER_MODES
from memory.store.access import get_project
from memory.store.projects import ensure_project
from studio.accounts.credentials import local_owner
from studio.experiments import access, enqueue
from studio.experiments.environments import DOCUMENTS
from studio.experiments.forms import USUAL, tree_shape
from studio.experiments.models import Experiment
from studio.experiments.rollouts import World
from studio.jobs import queue
from studio.jobs.models import Job
from studio.llm.specs import FILES, is_by_file
from studio.management import base
from studio.management.spending import RequestFiles

NUMBERS = {
    "tasks": f"how many, drawn by the seed (default {USUAL.tasks})",
    "attempts": f"the k of avg@k (default {USUAL.attempts})",
    "max_turns": f"the turn cap of a rollout (default {USUAL.max_turns})",
    "max_tokens": f"the token cap of a rollout (default {USUAL.max_tokens:,})",
    "plan_step": "the turn at which a guard message has the agent state its plan",
    "trigger_tokens": f"the window is twice this (default {TRIGGER_TOKENS:,})",
    "page_tokens": "by default half the trigger, and at least 1,000",
    "keep_turns": "the k of recent-k; by default as many as fit",
}
CHOICES = (*NUMBERS, "agent", "engine", "seed", "temperature", "reminders", "environment")
OTHERS = ("preset", "policy", "documents", "questions", "hops", "trees", "branching", "depth")


class Command(base.Command):
    help = "Run an agent on tasks under several memory policies, and report the papers' tables."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True, metavar="P", help="created if need be")
        parser.add_argument("--resume", type=base.positive, metavar="ID", help="finish and report")
        parser.add_argument(
            "--token-cap", type=base.positive, metavar="N", help="stop before spending more in all"
        )
        RequestFiles.add_arguments(parser)
        add = parser.add_argument_group("what to compare").add_argument
        add("--preset", choices=PRESETS, help="default: policies")
        compared = f"compare each with the first; any of {', '.join(POLICIES)}"
        add("--policy", nargs="+", choices=POLICIES, metavar="NAME", help=compared)
        add("--agent", metavar="MODEL", help="a configured model, or scripted (the default)")
        add("--engine", metavar="MODEL", help="a configured model, or extractive (the default)")
        add("--reminders", choices=REMINDER_MODES, help="default: off")

        add = parser.add_argument_group("where").add_argument
        add("--environment", metavar="NAME", help="from settings.toml, or multihop (the default)")
        add("--hops", nargs=2, type=int, metavar=("MIN", "MAX"), help="of generated tasks")
        add("--documents", type=Path, metavar="FOLDER", help="text files to search and visit")
        add("--questions", type=Path, metavar="FILE", help="JSON Lines or CSV, with answers")

        add = parser.add_argument_group("how much").add_argument
        for name, meaning in NUMBERS.items():
            add(f"--{name.replace('_', '-')}", type=base.positive, metavar="N", help=meaning)
        add("--seed", type=int, metavar="N", help=f"of tasks and attempts (default {USUAL.seed})")
        add(
            "--temperature",
            type=float,
            metavar="X",
            help=f"the agent's (default {USUAL.temperature})",
        )

        add = parser.add_argument_group("OAT-GRPO trees").add_argument
        add("--trees", metavar="MODEL", help="grow trees, with recalls sampled from this model")
        add("--branching", type=base.positive, metavar="N", help="siblings (default 3)")
        add("--depth", type=base.positive, metavar="N", help="recalls in a row (default 2)")
        add("--assess", action="store_true", help="score with the committee and assessor")

    def run(self, project: str, **options: Any) -> base.Report:
        files = RequestFiles(options)
        experiment = _experiment(project, options, files)
        assert experiment.job
        go_on = f"To go on, use --resume {experiment.pk}."
        try:
            self.finish(experiment.job)
        except Refused as refusal:
            raise Refused(f"{refusal} {go_on}") from refusal
        except KeyboardInterrupt:
            self.stderr.write(go_on)
            raise
        experiment.refresh_from_db()
        summary = access.summary_of(experiment)
        so_far = (
            f"{experiment}\n{summary['finished']:,} of {experiment.planned:,} attempts are done."
        )
        is_paused = experiment.job.state == Job.State.PAUSED
        report = base.Report(summary, so_far if is_paused else _text(experiment))
        return files.finish(experiment.job, report)


def _experiment(name: str, options: dict[str, Any], files: RequestFiles) -> Experiment:
    """With a job that is ready to run."""
    owner, cap, experiment_id = local_owner(), options["token_cap"], options["resume"]
    if experiment_id and (given := [n for n in (*CHOICES, *OTHERS) if options[n] is not None]):
        flag = given[0].replace("_", "-")
        raise Refused(f"An experiment goes on as it was designed. Leave out --{flag}.")
    if files.replies and (answered := files.take(get_project(owner, name), enqueue.JOB)):
        experiment_id = experiment_id or answered.parameters["experiment"]
    if not experiment_id:
        design = _by_files(_design(options)) if files else _design(options)
        World(design)
        experiment = enqueue.create_experiment(owner, ensure_project(name, owner)[0], design, cap)
    else:
        experiment = access.get_experiment(owner, experiment_id)
        if experiment.project != get_project(owner, name):
            raise Refused(f"{experiment} is in the project {experiment.project.name}.")
        if files and not all(map(is_by_file, experiment.design.models)):
            raise Refused(f"{experiment} calls a server. Leave out --requests and --replies.")
        if experiment.job and experiment.job.state == Job.State.PAUSED and not cap:
            queue.reopen(experiment.job)
            return experiment
        enqueue.resume(owner, experiment, cap)
    assert experiment.job
    files.adopt(experiment.job)
    return experiment


def _by_files(design: Design) -> Design:
    def named(model: str) -> str:
        return FILES + model if model in design.models else model

    tree = design.tree and replace(
        design.tree,
        model=named(design.tree.model),
        committee=tuple(map(named, design.tree.committee)),
        assessor=named(design.tree.assessor),
    )
    return replace(design, agent=named(design.agent), engine=named(design.engine), tree=tree)


def _design(options: dict[str, Any]) -> Design:
    choices = {name: options[name] for name in CHOICES}
    folder, questions, hops = options["documents"], options["questions"], options["hops"]
    if folder or questions:
        if not (folder and questions) or options["environment"] or hops:
            raise Refused("Give --documents and --questions together, and no other environment.")
        paths = {"folder": str(folder.resolve()), "questions": str(questions.resolve())}
        choices |= {"environment": DOCUMENTS, "environment_options": paths}
    elif hops:
        choices["environment_options"] = {"min_hops": hops[0], "max_hops": hops[1]}
    shape = [options[name] for name in ("branching", "depth", "assess")]
    if options["trees"]:
        choices["tree"] = tree_shape(options["trees"], *shape)
    elif any(shape):
        raise Refused("--branching, --depth and --assess are for trees. Add --trees MODEL.")
    preset = options["preset"] or (TREES if options["trees"] else "policies")
    return make_design(preset, options["policy"] or (), **choices)


def _text(experiment: Experiment) -> str:
    parts = [str(experiment), access.caveat_of(experiment)]
    if experiment.pivot_id:
        arms = access.branches_of(experiment).arms
        parts += (f"{arm.arm}: {arm.successes} of {arm.attempts} succeeded" for arm in arms)
    elif experiment.grows_trees:
        trees = list(experiment.trees.all())
        parts.append(
            f"Trees: {len(trees)}, of which {sum(bool(tree.nodes) for tree in trees)} branched. "
            f"Sampled recalls: {sum(len(tree.nodes) for tree in trees)}, and "
            f"{sum(tree.failed_samples for tree in trees)} more that failed. "
            f"Leaves: {experiment.rollouts.count()}. Export them with `cuebook export --kind oat`."
        )
    else:
        parts += map(_drawn, tables(access.report_of(experiment), experiment.design.attempts))
    return "\n\n".join(filter(None, parts))


def _drawn(table: Table) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as RichTable

    columns = (
        Column(title, justify="right" if n else "left") for n, title in enumerate(table.columns)
    )
    drawing = RichTable(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in table.rows:
        drawing.add_row(*row)
    console = Console(file=(text := StringIO()), width=400, markup=False, emoji=False)
    console.print(drawing)
    return f"{fill(f'{table.title}. {table.note}', 100)}\n\n{text.getvalue().rstrip()}"
