"""Starting quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

UNUSED_EXTRAS = ("django.contrib.postgres", "requests")
"""REST framework imports these if it can, which takes an eighth of the start. We use neither."""


@contextmanager
def importing() -> Iterator[None]:
    """Imports make objects that live for ever, and collecting among them takes a fifth of the time.

    Frozen, they also stay shared with forked children, since a collection writes to each object.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        # At Python's 700, collecting takes a tenth of an import, whose objects form no cycles.
        gc.set_threshold(20_000)
        gc.enable()


def import_application() -> None:
    """Every view, so that the first page is quick."""
    with importing():
        hidden = [name for name in UNUSED_EXTRAS if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        import_module("rest_framework.compat")
        for name in hidden:
            del sys.modules[name]
        import_module("studio.wsgi")
        import_module("studio.urls")
