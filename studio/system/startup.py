"""Starting quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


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
        import_module("studio.urls")
