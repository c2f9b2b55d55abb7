"""Starting experiments and branch tests, and going on with those that stopped."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F
from django.dispatch import receiver
from django.urls import reverse
from msgspec.structs import replace

from annotation.kinds import Pivot
from annotation.models import Item, Label
from memory.errors import Refused
from memory.rollouts.branches import WITH, WITHOUT
from memory.rollouts.design import Arm, Design
from memory.store.access import require_role
from memory.store.models import Project, Role
from studio.experiments.models import Experiment, StoredRollout
from studio.experiments.rollouts import World
from studio.jobs import queue
from studio.jobs.models import Job
from studio.llm.spending import set_cap

JOB = "experiments.run"


@transaction.atomic
def create_experiment(
    user: User, project: Project, design: Design, token_cap: int | None = None
) -> Experiment:
    """An experiment whose job nobody has been told about yet."""
    experiment = Experiment.objects.create(project=project, user=user, design=design)
    resume(user, experiment, token_cap)
    return experiment


def create_branch_test(user: User, pivot: Label, attempts: int) -> Experiment:
    source = StoredRollout.objects.select_related("experiment").filter(run=pivot.run).first()
    if source is None:
        raise Refused(
            "Only a rollout can be branched, since its environment and its agent are known. "
            "Any run can have a branch test: choose More > Test a pivot."
        )
    if not pivot.turn:
        raise Refused("Turn 0 is the task, and the agent did nothing there. Test a later pivot.")
    waiting = Item.objects.filter(queue__closed=False, reviews__lt=F("queue__reviews_per_item"))
    if waiting.filter(run=pivot.run, event=None).exists():
        raise Refused(
            "This run is still in a review queue, and the branches would show your pivot to the "
            "other reviewers. Test it once its reviews are in."
        )
    says, design = pivot.says, source.experiment.design
    assert isinstance(says, Pivot)
    settings, reminder = design.arm(source.arm).settings, says.reminder.strip()
    arms = [Arm(WITHOUT, settings), *([Arm(WITH, settings, WITHOUT)] if reminder else [])]
    design = replace(design, arms=tuple(arms), attempts=attempts)
    replace(design, tasks=1, tree=None).check()
    require_role(user, pivot.project, role_to_run(design, is_branch_test=True))
    World(design).task(source.task)
    with transaction.atomic():
        experiment = Experiment.objects.create(
            project=pivot.project,
            user=user,
            design=design,
            tasks=(source.task,),
            pivot=pivot,
            reminder=reminder,
        )
        resume(user, experiment)
    return experiment


def role_to_run(design: Design, *, is_branch_test: bool) -> Role:
    """Reviewers test their pivots, unless that would spend a model's tokens."""
    return Role.REVIEWER if is_branch_test and not design.models else Role.OWNER


@transaction.atomic
def resume(user: User, experiment: Experiment, token_cap: int | None = None) -> Job:
    """A job for all that is left. It takes over from one that still seems to be at work."""
    stop(user, experiment)
    link = reverse("experiment", args=[experiment.pk])
    parameters = {"experiment": experiment.pk}
    job = queue.create_job(user, experiment.project, JOB, str(experiment), parameters, link)
    set_cap(job, token_cap)
    experiment.job = job
    experiment.save(update_fields=["job"])
    return job


def stop(user: User, experiment: Experiment) -> None:
    role = role_to_run(experiment.design, is_branch_test=bool(experiment.pivot_id))
    require_role(user, experiment.project, role)
    if experiment.job:
        queue.cancel(experiment.job)


@receiver(queue.retried)
def _follow_retried_job(job: Job, **signal: object) -> None:
    """The Jobs page can take up an earlier job of an experiment. That one then takes over."""
    if job.kind != JOB:
        return
    experiments = Experiment.objects.filter(pk=job.parameters["experiment"]).exclude(job=job)
    if experiment := experiments.first():
        if experiment.job:
            queue.cancel(experiment.job)
        experiments.update(job=job)
