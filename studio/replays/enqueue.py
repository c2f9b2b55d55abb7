"""Making the jobs that pages and commands start."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.errors import Refused
from memory.settings import MemorySettings
from memory.store.access import require_role, runs_for
from memory.store.models import Project, Role, Run
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.specs import EXTRACTIVE, Committee, is_by_file, model_spec
from studio.llm.work import create_model_job

REPLAY_JOB = "replays.replay"
SCORING_JOB = "replays.score"


def chosen_runs(
    user: User, project: Project, outcome: str = "", limit: int | None = None
) -> QuerySet[Run]:
    runs = runs_for(user).filter(project=project).order_by("pk")
    runs = runs.filter(outcome=outcome) if outcome else runs
    return runs[: min(limit, 2**31)] if limit else runs


def check_settings(settings: MemorySettings) -> None:
    """Making a memory checks the budget, the policy and the tokenizer."""
    Memory(settings, ExtractiveEngine())


def replay_job(
    user: User,
    project: Project,
    runs: QuerySet[Run],
    settings: MemorySettings,
    engine: str,
    cap: int | None = None,
    *,
    spread: bool = True,
) -> Job:
    """`engine` is `extractive` or a model's name. A command's job is not `spread` over workers."""
    with_model = engine != EXTRACTIVE
    require_role(user, project, Role.OWNER if with_model else Role.REVIEWER)
    check_settings(settings)
    run_ids = list(runs.values_list("pk", flat=True))
    if not run_ids:
        raise Refused(f"{project.name} has no such runs to replay. Import some, or choose others.")
    by = model_spec(engine).model if with_model else "the extractive engine"
    title = f"Replay {counted(len(run_ids), 'run')} with {by}"
    spread = spread and not is_by_file(engine)
    frozen = msgspec.to_builtins(settings)
    parameters = {"runs": run_ids, "settings": frozen, "engine": engine, "spread": spread}
    return _create(user, project, REPLAY_JOB, title, parameters, cap)


def scoring_job(
    user: User, project: Project, event_ids: Sequence[int], panel: Committee, cap: int | None = None
) -> Job:
    require_role(user, project, Role.OWNER)
    for name in panel.committee:
        model_spec(name)
    if not event_ids:
        raise Refused(f"{project.name} has no recall that this assessor has yet to score.")
    title = f"Score {counted(len(event_ids), 'recall')} with {model_spec(panel.assessor).model}"
    parameters = {"events": list(event_ids), "panel": msgspec.to_builtins(panel)}
    return _create(user, project, SCORING_JOB, title, parameters, cap)


def _create(
    user: User, project: Project, kind: str, title: str, parameters: dict[str, Any], cap: int | None
) -> Job:
    link = reverse("replays", args=[project.slug])
    return create_model_job(user, project, kind, title, parameters, link, cap)
