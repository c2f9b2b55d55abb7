"""Refusing a form whose page showed values that somebody has since changed.

The form holds `{% stamp value %}`, and its view saves inside `unchanged`.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from django.db import transaction
from django.http import HttpRequest

from memory.errors import Conflict
from memory.store.models import Project

OUT_OF_DATE = (
    "This was changed after you opened the page, so yours was not saved. "
    "Check it against what is there now, then save again."
)


def stamp_of(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, enc_hook=str)).hexdigest()[:16]


@contextmanager
def unchanged(request: HttpRequest, project: Project, read: Callable[[], object]) -> Iterator[None]:
    """Saves in one project take turns. `project` is read afresh before `read` is called."""
    with transaction.atomic():
        project.refresh_from_db(from_queryset=Project.objects.select_for_update(no_key=True))
        if request.POST.get("stamp") not in (None, stamp_of(read())):
            raise Conflict(OUT_OF_DATE)
        yield
