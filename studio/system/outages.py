"""Telling a full disk, or a lost database or bucket, from a bug, for pages, jobs and commands."""

import errno

from django.db import InterfaceError, OperationalError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
POSTGRESQL_DISK_FULL = "53100"


def outage_reason(error: BaseException | None) -> str | None:
    """What to tell a person, if the machine is at fault."""
    cause = error.__cause__ if error else None
    sqlite_code = getattr(cause, "sqlite_errorname", "")
    if (
        (isinstance(error, OSError) and error.errno in NO_ROOM)
        or sqlite_code == "SQLITE_FULL"
        or getattr(cause, "sqlstate", "") == POSTGRESQL_DISK_FULL
    ):
        return "The disk is full. Make room on it, then try again."
    if sqlite_code.startswith("SQLITE_IOERR"):
        return "The database cannot be written: its disk is full or failing. Mend it and try again."
    if sqlite_code.startswith("SQLITE_BUSY"):
        return "The database stayed locked for a minute. Try again."
    if isinstance(error, InterfaceError | OperationalError) and not sqlite_code:
        return "The database is not answering. Try again in a moment."
    # By name, since boto is optional and slow to import.
    if type(error).__module__ in (
        "boto3.exceptions",
        "botocore.exceptions",
        "botocore.errorfactory",
    ):
        code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code")
        return (
            f"The storage cannot be used ({code or type(error).__name__}). "
            "Check that it is up, and [storage] in the settings file."
        )
    return None
