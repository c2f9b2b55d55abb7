"""Ids that were looked up already, for use in further queries."""

from collections.abc import Iterable

from django.db import connection
from django.db.models.expressions import RawSQL


def as_subquery(ids: Iterable[int]) -> RawSQL:
    """One parameter, however many ids there are."""
    listed = ",".join(map(str, ids))
    if connection.vendor == "sqlite":
        return RawSQL("SELECT value FROM json_each(%s)", [f"[{listed}]"])
    return RawSQL("SELECT unnest(%s::bigint[])", [f"{{{listed}}}"])
