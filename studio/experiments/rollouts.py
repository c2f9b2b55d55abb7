"""From an experiment's names to its models and environment, and from those to its rollouts."""

from functools import cached_property, partial

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.engines.model import ModelEngine
from memory.errors import Refused
from memory.events import AnyEvent
from memory.progress import Progress
from memory.rollouts.agents import ModelAgent, StrictClient
from memory.rollouts.branches import WITH, rewind
from memory.rollouts.design import EXTRACTIVE, SCRIPTED, Design, TreeShape
from memory.rollouts.environments.base import Environment, Task, tasks_of
from memory.rollouts.loop import Rollout, Setup, seed_of
from memory.rollouts.scripted import ScriptedAgent
from memory.rollouts.trees import Oracle, Tree
from memory.store.replays import RECORDED, events_of
from memory.store.turns import load_turns
from memory.transcript import Turn
from studio.experiments.environments import open_environment
from studio.experiments.models import Experiment
from studio.experiments.saving import Attempt
from studio.jobs.models import Job
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client, model_spec

# A gradient is unbiased only for samples from the model's own distribution.
SAMPLING_TEMPERATURE = 1.0


class World:
    """An environment and its tasks. Making one refuses whatever would make every rollout fail."""

    def __init__(self, design: Design) -> None:
        self.concurrency = min((model_spec(name).concurrency for name in design.models), default=1)
        for arm in design.arms:
            Memory(arm.settings, ExtractiveEngine())
        if design.keep_temperature and design.agent != SCRIPTED:
            _check_temperature(design)
        self.environment: Environment = open_environment(design)
        self.tasks = tasks_of(self.environment)

    def task(self, task_id: str) -> Task:
        if task_id not in self.tasks:
            raise Refused(f"The environment no longer has the task {task_id!r}. Restore it.")
        return self.tasks[task_id]


def _check_temperature(design: Design) -> None:
    spec = model_spec(design.agent)
    if spec.parameters.get("temperature", design.temperature) != design.temperature:
        setting = f"sets it to {spec.parameters['temperature']} in `parameters`"
    elif "temperature" in spec.omit:
        setting = "lists it under `omit`"
    else:
        return
    raise Refused(
        f"The temperature cannot be {design.temperature:g}, as settings.toml {setting} for "
        f"{spec.model}. Remove that, or leave out --temperature."
    )


class Player:
    def __init__(self, experiment: Experiment, world: World, job: Job) -> None:
        self.experiment, self.world = experiment, world
        design, purpose = experiment.design, ModelUsage.Purpose.EXPERIMENT
        self.clients = {n: StrictClient(job_client(job, n, purpose)) for n in design.models}
        self.setup = Setup(
            design,
            world.environment,
            ScriptedAgent()
            if design.agent == SCRIPTED
            else ModelAgent(
                self.clients[design.agent], design.temperature, design.keep_temperature
            ),
            ExtractiveEngine()
            if design.engine == EXTRACTIVE
            else ModelEngine(self.clients[design.engine]),
            experiment.project.grading.tools,
        )

    @property
    def changed_temperature(self) -> bool:
        """The agent's server or its settings have put another in place of the design's."""
        design = self.setup.design
        if design.keep_temperature or not (client := self.clients.get(design.agent)):
            return False
        return "temperature" in {
            *client.spec.parameters,
            *client.spec.omit,
            *client.dialect.refused,
        }

    def play(self, attempt: Attempt, progress: Progress) -> Rollout | Tree:
        design = self.setup.design
        # Arms share an attempt's seed, so they part only where their contexts do.
        seed = seed_of(design.seed, attempt.task, attempt.attempt)
        task, settings = self.world.task(attempt.task), design.arm(attempt.arm).settings
        rollout = Rollout(self.setup, settings, task, seed)
        if self.experiment.pivot:
            return self._branch(rollout, attempt, progress)
        if design.tree:
            return self._tree(design.tree).grow(rollout, progress)
        return rollout.play(progress)

    def _tree(self, shape: TreeShape) -> Tree:
        sampler = partial(ModelEngine, self.clients[shape.model], SAMPLING_TEMPERATURE)
        committee = [self.clients[name] for name in shape.committee]
        oracle = Oracle(committee, self.clients[shape.assessor]) if committee else None
        return Tree(shape, sampler, oracle)

    def _branch(self, rollout: Rollout, attempt: Attempt, progress: Progress) -> Rollout:
        # Fisher's test needs independent branches, and a second test should bring new ones.
        rollout.seed = seed_of(self.experiment.pk, attempt)
        if shape := self.setup.design.tree:
            rollout.recaller = self._tree(shape).sampler(rollout.seed)
        reminder = self.experiment.reminder if attempt.arm == WITH else None
        return rewind(rollout, *self._source).play(progress, reminder)

    @cached_property
    def _source(self) -> tuple[list[Turn], list[AnyEvent], tuple[int, ...], int]:
        pivot = self.experiment.pivot
        assert pivot is not None
        assert pivot.turn is not None
        replay = pivot.run.replays.get(key=RECORDED)
        return load_turns(pivot.run), events_of(replay), replay.context_sizes, pivot.turn
