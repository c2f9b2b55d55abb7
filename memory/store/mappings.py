"""The mappings that a project keeps for its imports."""

from django.db import transaction

from memory.errors import Refused
from memory.formats import Mapping, parse_mapping
from memory.store.models import Project
from memory.text.storable import storable

MOST_MAPPINGS = 20


def mappings_of(project: Project) -> list[Mapping]:
    return [parse_mapping(text) for text in project.mappings]


@transaction.atomic
def keep_mapping(project: Project, text: str) -> None:
    """It goes first, and replaces one with the same name or for the same messages."""
    new = parse_mapping(storable(text))
    others = [kept for kept in _locked(project) if not _replaces(new, parse_mapping(kept))]
    if len(others) >= MOST_MAPPINGS:
        raise Refused(
            f"{project.name} has {MOST_MAPPINGS} mappings already. Remove one on its Import page."
        )
    project.mappings = (storable(text).strip(), *others)
    project.save(update_fields=["mappings"])


@transaction.atomic
def remove_mapping(project: Project, text: str) -> None:
    unwanted = parse_mapping(text)
    project.mappings = tuple(kept for kept in _locked(project) if parse_mapping(kept) != unwanted)
    project.save(update_fields=["mappings"])


def _locked(project: Project) -> tuple[str, ...]:
    return tuple(Project.objects.select_for_update(no_key=True).get(pk=project.pk).mappings)


def _replaces(new: Mapping, old: Mapping) -> bool:
    if new.name == old.name != "mapped":
        return True
    layout = ("when", "runs", "messages", *(() if new.messages else ("role",)))
    return all(getattr(new, field) == getattr(old, field) for field in layout)
