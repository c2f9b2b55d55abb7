"""What people do to causes. An edit first keeps them all, so that nothing else moves."""

from collections.abc import Iterable, Sequence
from secrets import token_hex

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from annotation.causes.grouping import NAME_LENGTH, Cause, Grouping
from annotation.models import CauseSource, Placement, StoredCause
from memory.errors import Conflict, Forbidden, Refused
from memory.store.access import require_role
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Role, Run
from memory.text.storable import storable

DESCRIPTION_LENGTH = 1_000


@transaction.atomic
def rename(
    user: User, project: Project, cause: str, name: str, description: str | None = None
) -> str:
    """Like `merge`, `move` and `split`, it takes keys or names, and gives the resulting key."""
    grouping = _kept_for(user, project)
    found = grouping.get(cause)
    row = found.row
    if (name := _name(grouping, name, besides=found)) != found.name or not row.name:
        row.name, row.source, row.credit = name, CauseSource.PERSON, user.username
    if description is not None and (description := one_line(description)) != row.description:
        if len(description) > DESCRIPTION_LENGTH:
            raise Refused(f"A description can be at most {DESCRIPTION_LENGTH:,} characters.")
        row.description, row.described_by = description, f"Reviewer {user.username}"
    row.edited = True
    row.save()
    return row.key


@transaction.atomic
def merge(user: User, project: Project, cause: str, into: str) -> str:
    grouping = _kept_for(user, project)
    gone, kept = grouping.get(cause).row, grouping.get(into).row
    if gone == kept:
        raise Refused("A cause cannot be merged into itself. Choose another.")
    gone.placements.update(cause=kept)
    gone.delete()
    kept.edited = True
    kept.save()
    return kept.key


@transaction.atomic
def move(user: User, project: Project, runs: Sequence[int], into: str) -> str:
    """Moving a run into the cause that it is in confirms it there."""
    grouping = _kept_for(user, project)
    return _put(user, grouping, runs, grouping.get(into).row)


@transaction.atomic
def split(user: User, project: Project, runs: Sequence[int], name: str) -> str:
    """Makes a new cause of these runs."""
    grouping = _kept_for(user, project)
    row = new_cause(project, _name(grouping, name), CauseSource.PERSON, user.username, edited=True)
    return _put(user, grouping, runs, row)


@transaction.atomic
def dissolve(user: User, project: Project, cause: str) -> None:
    """Forgets a cause and its edits. Its runs are grouped as if no model or person had spoken."""
    _kept_for(user, project).get(cause).row.delete()
    keep(Grouping(user, project, afresh=True))


@transaction.atomic
def regroup(user: User, project: Project) -> None:
    """Without a model. It takes an owner, since it undoes what a model was paid to sort."""
    require_role(user, project, Role.OWNER)
    _kept_for(user, project)
    unedited_placements(project).delete()
    drop_empty_causes(project)
    keep(Grouping(user, project, afresh=True))


def forget_run(run: Run) -> None:
    """Before a run is deleted. A model's description of its cause may quote it."""
    causes = StoredCause.objects.filter(placements__run=run)
    causes.filter(described_by__startswith="Model ").update(description="", described_by="")
    Placement.objects.filter(run=run).delete()
    drop_empty_causes(run.project)


def lock_causes(project: Project) -> None:
    list(Project.objects.select_for_update(no_key=True).filter(pk=project.pk).values("pk"))


def require_sight(grouping: Grouping) -> None:
    if grouping.is_blind:
        raise Forbidden(
            "Causes rest on other people's labels, which are hidden from you until you have "
            "finished your queue. Then you can change them."
        )


def keep(grouping: Grouping) -> None:
    for cause in grouping.causes:
        if cause.row.pk is None:
            cause.row.save()
    place(
        Placement(run_id=member.failure.run, cause=cause.row, source=member.source)
        for cause in grouping.causes
        for member in cause.members
        if not member.is_stored
    )


def place(placements: Iterable[Placement]) -> None:
    Placement.objects.bulk_create(
        placements,
        batch_size=1_000,
        update_conflicts=True,
        unique_fields=["run"],
        update_fields=["cause", "source", "credit"],
    )


def unedited_placements(project: Project) -> QuerySet[Placement]:
    placements = Placement.objects.filter(cause__project=project, cause__edited=False)
    return placements.exclude(source=CauseSource.PERSON)


def drop_empty_causes(project: Project) -> None:
    project.causes.filter(placements=None).delete()


def new_cause(
    project: Project, name: str, source: CauseSource, credit: str, **fields: object
) -> StoredCause:
    return project.causes.create(
        key=token_hex(6), name=name, source=source, credit=credit, **fields
    )


def one_line(text: str) -> str:
    return storable(" ".join(text.split()))


def _kept_for(user: User, project: Project) -> Grouping:
    require_role(user, project, Role.REVIEWER)
    lock_causes(project)
    grouping = Grouping(user, project)
    require_sight(grouping)
    keep(grouping)
    return grouping


def _put(user: User, grouping: Grouping, runs: Sequence[int], cause: StoredCause) -> str:
    if not runs:
        raise Refused("Choose at least one run.")
    if others := set(runs) - grouping.by_run.keys():
        raise Conflict(f"Run {min(others)} is not one of this project's failures.")
    chosen = Placement.objects.filter(run__in=as_subquery(runs))
    chosen.update(cause=cause, source=CauseSource.PERSON, credit=user.username)
    drop_empty_causes(grouping.project)
    return cause.key


def _name(grouping: Grouping, name: str, besides: Cause | None = None) -> str:
    name = one_line(name)
    if not 0 < len(name) <= NAME_LENGTH:
        raise Refused(f"Give the cause a name of 1 to {NAME_LENGTH} characters.")
    if any(c is not besides and c.name.casefold() == name.casefold() for c in grouping.causes):
        raise Refused(f"A cause is named {name!r} already. Merge into it, or take another name.")
    return name
