"""Creating projects and giving people a place in them."""

import re
import unicodedata

from django.contrib.auth.models import User
from django.db import transaction

from memory.errors import Refused
from memory.store.models import Member, Project, Role

MAX_NAME_LENGTH = 100


def slug_of(name: str) -> str:
    """The spelling of a project's name that addresses use. Names with one slug are one project."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[^\w.-]+", "-", folded).strip(".-")


@transaction.atomic
def ensure_project(name: str, owner: User | None = None) -> tuple[Project, bool]:
    """The project of this name, and whether it is new. `owner` joins only a new one."""
    name, slug = name.strip(), slug_of(name)
    if not slug or not name.isprintable() or max(len(name), len(slug)) > MAX_NAME_LENGTH:
        raise Refused(
            f"{name[:MAX_NAME_LENGTH]!r} cannot name a project. "
            f"Use up to {MAX_NAME_LENGTH} characters, with a letter or digit among them."
        )
    project, created = Project.objects.get_or_create(slug=slug, defaults={"name": name})
    if created and owner:
        set_role(project, owner, Role.OWNER)
    return project, created


def set_role(project: Project, user: User, role: Role) -> None:
    Member.objects.update_or_create(project=project, user=user, defaults={"role": role})


def free_name(wanted: str) -> str:
    """`wanted`, with a number after it if a project has that name."""
    name, number = wanted, 1
    while Project.objects.filter(slug=slug_of(name)).exists():
        number += 1
        name = f"{wanted} {number}"
    return name
