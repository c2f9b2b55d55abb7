"""Starting quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

UNUSED_BY_THE_API = ("django.contrib.postgres", "pygments", "requests")
"""REST framework imports these if it can, which costs a sixth of the start and of idle memory."""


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
        import_module("studio.serving.wsgi")
        with _as_if_missing(*UNUSED_BY_THE_API):
            import_module("rest_framework.compat")
        import_module("studio.urls")


@contextmanager
def _as_if_missing(*names: str) -> Iterator[None]:
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
