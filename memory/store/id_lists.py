"""Ids that were looked up already, for use in further queries."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from memory.store.request_cache import once_per_request


def as_subquery(ids: Iterable[int]) -> RawSQL:
    """One parameter, however many ids there are."""
    return _from_text(",".join(map(str, ids)))


def looked_up(rows: QuerySet[Any], field: str = "pk") -> RawSQL:
    """For a slow condition, which a page would otherwise work out in each of its queries."""
    try:
        sql, parameters = rows.order_by().values(field).query.sql_with_params()
    except EmptyResultSet:
        return as_subquery(())
    return _from_text(_joined(sql, *parameters))


def count_of(ids: RawSQL) -> int:
    [listed] = ids.params
    return listed.count(",") + 1 if listed[1:-1] else 0


@once_per_request
def _joined(sql: str, *parameters: Any) -> str:
    """The database joins them, since fetching rows takes longer than finding them."""
    join = "group_concat(id)" if connection.vendor == "sqlite" else "string_agg(id::text, ',')"
    with connection.cursor() as cursor:
        cursor.execute(f"WITH found (id) AS ({sql}) SELECT {join} FROM found", parameters)
        return cursor.fetchone()[0] or ""


def _from_text(listed: str) -> RawSQL:
    if connection.vendor == "sqlite":
        return RawSQL("SELECT value FROM json_each(%s)", [f"[{listed}]"])
    # Without the union, PostgreSQL takes any list for 200 distinct ids, and joins them one by one.
    return RawSQL("SELECT unnest(%s::bigint[]) UNION SELECT 0 WHERE false", [f"{{{listed}}}"])
