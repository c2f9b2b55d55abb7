"""Making deleted text leave SQLite's files, and not only its tables."""

import logging
import time

from django.db import OperationalError, connection

READERS_WAIT_MS = 10_000
"""Writers queue behind a checkpoint, so it must not wait out a long reader such as a backup."""
log = logging.getLogger(__name__)


def scrub_database() -> str:
    """Returns a warning for whoever deleted, if traces may be left."""
    if connection.vendor != "sqlite":
        return ""
    try:
        with connection.cursor() as cursor:
            # The index only notes a deletion, and keeps the words until it merges its segments.
            cursor.execute("INSERT INTO store_search (store_search) VALUES ('optimize')")
            # `secure_delete` misses the stale copies that rebalancing leaves in a page's gaps.
            cursor.execute("VACUUM")
        cause = "" if _empty_the_log() else "a backup or a long download was reading it"
    except OperationalError as error:
        cause = str(error)
    if not cause:
        return ""
    log.warning("The database file was not rewritten after a deletion: %s", cause)
    return (
        f"The database file could not be rewritten ({cause}), so it may hold traces of the text. "
        "The next deletion removes them too."
    )


def _empty_the_log() -> bool:
    deadline = time.monotonic() + READERS_WAIT_MS / 1_000
    with connection.cursor() as cursor:
        (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {READERS_WAIT_MS}")
        while True:
            is_blocked, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not is_blocked or time.monotonic() >= deadline:
                break
            # SQLite waits for readers, but not for the checkpoint that somebody's save has started.
            time.sleep(0.05)
        cursor.execute(f"PRAGMA busy_timeout = {patience}")
    return not is_blocked
