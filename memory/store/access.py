"""The one access check for projects and runs: fetching and authorising are a single call.

What a person may not see is `NotFound`, so that asking for it tells them nothing.
"""

from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL

from memory.errors import Forbidden, NotFound
from memory.store.compiled import compiled_once
from memory.store.models import Member, Project, Replay, Role, Run, StoredEvent
from memory.store.projects import slug_of
from memory.store.request_cache import once_per_request

Thing = TypeVar("Thing")


def within_reach(user: User, field: str = "project") -> Q:
    """The condition that a field names a project which `user` may read."""
    if user.is_superuser:
        return Q()
    # Nearly every query holds this, and as a queryset it takes longer to build than to run.
    own = RawSQL("SELECT project_id FROM store_member WHERE user_id = %s", [user.pk])
    return Q(**{f"{field}__in": own})


def projects_for(user: User) -> QuerySet[Project]:
    return Project.objects.filter(within_reach(user, "pk"))


def runs_for(user: User) -> QuerySet[Run]:
    return Run.objects.filter(within_reach(user))


def replays_for(user: User) -> QuerySet[Replay]:
    return Replay.objects.filter(within_reach(user, "run__project"))


def events_for(user: User) -> QuerySet[StoredEvent]:
    return StoredEvent.objects.filter(within_reach(user, "replay__run__project"))


@once_per_request
def role_in(user: User, project: Project) -> Role | None:
    if user.is_superuser:
        return Role.OWNER
    return next((Role(role) for (role,) in _roles(user.pk, project.pk)), None)


def has_role(user: User, project: Project, role: Role) -> bool:
    return role_in(user, project) in role.and_above


def require_role(user: User, project: Project, role: Role) -> None:
    if not has_role(user, project, role):
        raise Forbidden(
            f"This needs the {role.value} role in {project.name}. An owner can change your role."
        )


def get_project(user: User, name: str, role: Role = Role.VIEWER) -> Project:
    project = projects_for(user).filter(slug=slug_of(name)).first()
    if project is None:
        raise NotFound(f"There is no project named {name!r}, or you are not a member of it.")
    return _checked(project, user, project, role)


def get_run(user: User, run_id: int, role: Role = Role.VIEWER) -> Run:
    run = runs_for(user).select_related("project").filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"There is no run {run_id} in any project that you are a member of.")
    return _checked(run, user, run.project, role)


def get_event(user: User, event_id: int, role: Role = Role.VIEWER) -> StoredEvent:
    event = events_for(user).select_related("replay__run__project").filter(pk=event_id).first()
    if event is None:
        raise NotFound(f"There is no event {event_id} in any project that you are a member of.")
    return _checked(event, user, event.replay.run.project, role)


def _checked(thing: Thing, user: User, project: Project, role: Role) -> Thing:
    if role != Role.VIEWER:
        require_role(user, project, role)
    return thing


@compiled_once
def _roles(user: int, project: int) -> QuerySet[Member, Any]:
    return Member.objects.filter(user=user, project=project).values_list("role")
