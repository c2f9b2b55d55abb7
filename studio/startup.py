"""Starting quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
        gc.enable()
