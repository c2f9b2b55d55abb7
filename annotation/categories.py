"""The categories that a pivot can have."""

from msgspec import Struct

from memory.store.models import Project


class Category(Struct, frozen=True):
    key: str
    title: str
    meaning: str = ""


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


def categories_of(project: Project) -> tuple[Category, ...]:
    return DEFAULT_CATEGORIES
