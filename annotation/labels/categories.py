"""A project's guidelines, and the categories that its pivots can have."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import transaction
from msgspec.structs import replace

from annotation.models import Category, Guidelines
from memory.errors import Refused
from memory.store.access import require_role
from memory.store.models import Project, Role
from memory.store.projects import slug_of
from memory.store.request_cache import once_per_request
from memory.text.storable import storable

MAX_CATEGORIES = 30
MAX_KEY_LENGTH = 60

DEFAULT_CATEGORIES = (
    Category("requirement", "Requirement", "Broke a rule that the task or a policy had set."),
    Category("fact", "Fact", "Ignored something that it had already found out."),
    Category("repeat", "Repeat", "Tried again what had already failed."),
    Category("diagnosis", "Diagnosis", "Lost a cause that it had already worked out."),
    Category("entity", "Entity", "Mixed up the current user, order, file, branch or goal."),
    Category("framing", "Wrong framing", "Misread the task, and built on that reading."),
    Category("plan", "Plan deviation", "Left its own plan without a reason."),
    Category("not_memory", "Not a memory failure", "No reminder would have prevented it."),
)
DEFAULT_GUIDELINES = """\
- The **pivot** is the earliest mistake that the agent never recovered from. If no one turn \
decided the outcome, say that there is no pivot.
- The **evidence** is the earlier turn that held what the agent needed.
- Write the **reminder** from what was known before the pivot, never from the outcome.
- Rate a **recall** against its intent and its source pages, not against the rest of the run.
"""


def guidelines_of(project: Project) -> str:
    """As Markdown."""
    text = Guidelines.objects.filter(project=project).values_list("text", flat=True).first()
    return DEFAULT_GUIDELINES if text is None else text


def categories_of(project: Project) -> tuple[Category, ...]:
    """The categories that a reviewer can choose, in order."""
    return tuple(category for category in every_category(project) if not category.removed)


@once_per_request
def every_category(project: Project) -> tuple[Category, ...]:
    stored = Guidelines.objects.filter(project=project).values_list("categories", flat=True)
    return stored.first() or DEFAULT_CATEGORIES


def category_titles(project: Project) -> dict[str, str]:
    """By key, removed ones included. An imported label's key may be missing: show it as it is."""
    return {category.key: category.title for category in every_category(project)}


def set_guidelines(user: User, project: Project, text: str) -> None:
    require_role(user, project, Role.OWNER)
    Guidelines.objects.update_or_create(project=project, defaults={"text": storable(text)})


@transaction.atomic
def set_categories(user: User, project: Project, wanted: Sequence[Category]) -> None:
    """Offer `wanted`, in order. One without a key is new; any that is left out is removed."""
    require_role(user, project, Role.OWNER)
    _check(wanted)
    Guidelines.objects.select_for_update().get_or_create(project=project)
    known = {category.key: category for category in every_category(project)}
    left_out = {key: known[key] for key in known if key not in {c.key for c in wanted}}
    offered: list[Category] = []
    for category in wanted:
        key = category.key if category.key in known else _key_for(category.title, left_out, known)
        known[key] = Category(key, storable(category.title), storable(category.meaning))
        offered.append(known[key])
        left_out.pop(key, None)
    removed = [replace(category, removed=True) for category in left_out.values()]
    Guidelines.objects.filter(project=project).update(categories=(*offered, *removed))


def _check(wanted: Sequence[Category]) -> None:
    if not 1 <= len(wanted) <= MAX_CATEGORIES:
        raise Refused(f"A project has 1 to {MAX_CATEGORIES} categories, and this is {len(wanted)}.")
    for position, category in enumerate(wanted):
        for earlier in wanted[:position]:
            same_key = category.key and category.key == earlier.key
            if same_key or category.title.casefold() == earlier.title.casefold():
                raise Refused(f"The category {category.title!r} is there twice. Rename one.")


def _key_for(title: str, left_out: dict[str, Category], known: dict[str, Category]) -> str:
    """A removed category's title brings it back, with its labels."""
    for category in left_out.values():
        if category.title.casefold() == title.casefold():
            return category.key
    key = stem = slug_of(title)[:MAX_KEY_LENGTH].replace("-", "_") or "category"
    number = 1
    while key in known:
        number += 1
        key = f"{stem}_{number}"
    return key
