"""The one access check for projects and runs: fetching and authorising are a single call.

What a person may not see is `NotFound`, so that asking for it tells them nothing.
"""

from typing import TypeVar

from django.contrib.auth.models import User
from django.db.models import QuerySet

from memory.errors import Forbidden, NotFound
from memory.store.models import Member, Project, Replay, Role, Run, StoredEvent
from memory.store.projects import slug_of

Thing = TypeVar("Thing")


def projects_for(user: User) -> QuerySet[Project]:
    if user.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(pk__in=Member.objects.filter(user=user).values("project"))


def runs_for(user: User) -> QuerySet[Run]:
    return Run.objects.filter(project__in=projects_for(user))


def replays_for(user: User) -> QuerySet[Replay]:
    return Replay.objects.filter(run__project__in=projects_for(user))


def events_for(user: User) -> QuerySet[StoredEvent]:
    return StoredEvent.objects.filter(replay__run__project__in=projects_for(user))


def role_in(user: User, project: Project) -> Role | None:
    if user.is_superuser:
        return Role.OWNER
    member = Member.objects.filter(user=user, project=project).first()
    return Role(member.role) if member else None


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
