"""How many processes may compute at once."""

import os

MOST = 8
"""More would only wait for SQLite's one writer, and each takes about 100 MB."""


def usable_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)  # macOS has none.
    return min(len(allowed(0)) if allowed else os.cpu_count() or 1, MOST)
