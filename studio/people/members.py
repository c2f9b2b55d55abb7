"""Who belongs to a project: inviting them, changing their role, and removing them."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotation.queues.making import follow_role
from memory.errors import Forbidden, NotFound, Refused
from memory.store.access import has_role, require_role
from memory.store.models import Member, Project, Role
from memory.store.projects import set_role
from studio.accounts.credentials import digest_of
from studio.people.models import Invitation

INVITATION_LIFETIME = timedelta(days=7)
USED_UP = "This invitation was used already, was revoked, or has expired. Ask for a new one."


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(places__gt=0, expires_at__gt=timezone.now())


def invite(user: User, project: Project, role: Role, places: int = 1) -> str:
    """The secret of a new link."""
    require_role(user, project, Role.OWNER)
    secret, expires_at = secrets.token_urlsafe(24), timezone.now() + INVITATION_LIFETIME
    project.invitations.create(
        role=role, digest=digest_of(secret), places=places, made_by=user, expires_at=expires_at
    )
    return secret


def joined_by(user: User, secret: str) -> Project | None:
    """The project that this link has let them into, while they still have its role."""
    used = Invitation.objects.filter(digest=digest_of(secret), used_by=user).first()
    return used.project if used and has_role(user, used.project, Role(used.role)) else None


def get_invitation(secret: str) -> Invitation:
    found = open_invitations().select_related("project").filter(digest=digest_of(secret)).first()
    if found is None:
        raise NotFound(USED_UP)
    return found


@transaction.atomic
def accept(user: User, invitation: Invitation) -> None:
    """An invitation never lowers a role, and one that changes nothing is not used up."""
    if has_role(user, invitation.project, Role(invitation.role)):
        return
    if invitation.closed_to.contains(user):
        raise Forbidden(
            "This link is older than the last change to your membership. Ask for a new one."
        )
    if not open_invitations().filter(pk=invitation.pk).update(places=F("places") - 1):
        raise NotFound(USED_UP)
    invitation.used_by.add(user)
    set_role(invitation.project, user, Role(invitation.role))
    follow_role(user, invitation.project)


@transaction.atomic
def change_role(user: User, member: Member, role: Role | None) -> bool:
    """A role of None removes the member, which anyone may do to themselves. Their labels stay.

    Returns whether that revoked a link which others could still have used.
    """
    project = Project.objects.select_for_update(no_key=True).get(pk=member.project_id)
    if role is not None or member.user != user:
        require_role(user, project, Role.OWNER)
    if member.user.is_superuser and role != Role.OWNER:
        raise Refused(
            f"{member.user} runs Cuebook and is an owner of every project, "
            "so cannot be removed or given another role."
        )
    owners = project.members.filter(role=Role.OWNER)
    was_last_owner = list(owners.values_list("pk", flat=True)) == [member.pk]
    if was_last_owner and role != Role.OWNER and not user.is_superuser:
        raise Refused(f"{member.user} is the last owner of {project}. Make another owner first.")
    if role is None:
        member.delete()
    else:
        project.members.filter(pk=member.pk).update(role=role)
    if role != Role.OWNER:
        # Otherwise a link of their own making would let them back in.
        project.invitations.filter(made_by=member.user).delete()
    follow_role(member.user, project)
    return _close_invitations(member, role, is_own_wish=member.user == user)


def _close_invitations(member: Member, role: Role | None, *, is_own_wish: bool) -> bool:
    """No link that exists now gives the member more than `role`."""
    higher = role.and_above[1:] if role else list(Role)
    links = open_invitations().filter(project=member.project_id, role__in=higher)
    # They surely hold the link that they joined by, and could use it under another name.
    revoked = 0 if is_own_wish else links.filter(used_by=member.user).delete()[0]
    for link in links:
        link.closed_to.add(member.user)
    return revoked > 0
