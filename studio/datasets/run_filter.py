"""The run list's filter, as controls of the export page. A recipe holds it as a query string."""

from typing import Any

from django.contrib.auth.models import User
from django.http import QueryDict

from annotation.selection.filters import LIST_ONLY, RunFilter
from memory.errors import Refused
from memory.store.models import Project

PREFIX = "runs-"
"""A recipe and the filter have names in common, such as `format`."""
SELECTS = ("outcome", "review", "finding")


def run_query(query: QueryDict) -> QueryDict:
    """What a link from the list gave as `runs`, or the controls have since."""
    runs = QueryDict(query.get("runs", "").lstrip("?"), mutable=True)
    for name, values in query.lists():
        if name.startswith(PREFIX):
            runs.setlist(name.removeprefix(PREFIX), values)
    for name in [name for name in runs if not runs[name] or name in LIST_ONLY]:
        del runs[name]
    return runs


def controls(user: User, project: Project, runs: QueryDict) -> dict[str, Any]:
    """The list's search box and menus, and a tick for each other filter that is in force."""
    try:
        found, is_valid = RunFilter(user, dict.fromkeys(SELECTS, "") | runs.dict(), project), True
    except Refused:  # The preview shows the error, and unticking the filter removes it.
        found, is_valid = RunFilter(user, {}, project), False
    others = []
    for name, values in runs.lists():
        known = is_valid and name in found.filters
        if name != "q" and (name not in SELECTS or not is_valid):
            title = found.filters[name].label if known else name
            shown = found.in_words(name) if known and len(values) == 1 else ""
            others += [(name, value, f"{title}: {shown or value}") for value in values]
    return {
        "q": runs.get("q", ""),
        "selects": [found.form[name] for name in SELECTS] if is_valid else [],
        "others": others,
    }
