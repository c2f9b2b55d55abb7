"""Changing a project's grading, for the page, the API and the command."""

from django.contrib.auth.models import User
from django.db import transaction
from msgspec.structs import replace

from annotation.suggestions.refresh import refresh
from memory.errors import Refused
from memory.grades.settings import GradingSettings, PassMark
from memory.store.access import require_role
from memory.store.grades import reasons_version
from memory.store.grading import save_grading, score_ranges
from memory.store.models import Project, Role
from studio.jobs.queue import start
from studio.jobs.refreshing import refresh_job

REFRESHED_AT_ONCE = 200
"""More runs than this are left to a job."""


def change_grading(user: User, project: Project, grading: GradingSettings) -> int:
    """Returns how many outcomes changed."""
    require_role(user, project, Role.REVIEWER)
    if new := {rule.score for rule in grading.pass_marks if rule not in project.grading.pass_marks}:
        known = [one.name for one in score_ranges(project.runs.all())]
        if known and (unknown := new.difference(known)):
            raise Refused(
                f"No run here has a score named {min(unknown)!r}. Choose from {', '.join(known)}."
            )
    changed = save_grading(project, grading, user.username)
    behind = project.runs.exclude(reasons_version=reasons_version()).order_by("pk")
    run_ids = list(behind.values_list("pk", flat=True)[: REFRESHED_AT_ONCE + 1])
    if len(run_ids) <= REFRESHED_AT_ONCE:
        refresh(run_ids)
    else:
        with transaction.atomic():
            start(refresh_job(user, project))
    return changed


def with_pass_mark(grading: GradingSettings, rule: PassMark) -> GradingSettings:
    """The newest mark comes first, so it decides the runs that have both scores."""
    return replace(grading, pass_marks=(rule, *without_pass_mark(grading, rule.score).pass_marks))


def without_pass_mark(grading: GradingSettings, score: str) -> GradingSettings:
    return replace(grading, pass_marks=tuple(r for r in grading.pass_marks if r.score != score))
