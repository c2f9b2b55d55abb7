"""Small queries that are made often. Django takes ten times as long to write one as to run it."""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import QuerySet

_PLACEHOLDER = 2**62
"""This and the next few numbers stand for the ids while the SQL is written."""


def compiled_once(query_for: Callable[..., QuerySet[Any, Any]]) -> Callable[..., list[Any]]:
    """`query_for` takes ids, and gives a `values_list`, whose values come as they are stored.

    Its SQL is kept, and never its rows, so it must not depend on which ids they are.
    """

    @cache
    def compiled(vendor: str, count: int) -> tuple[str, tuple[Any, ...]]:
        return query_for(*range(_PLACEHOLDER, _PLACEHOLDER + count)).query.sql_with_params()

    def rows(*ids: int) -> list[Any]:
        sql, parameters = compiled(connection.vendor, len(ids))
        given = dict(enumerate(ids, _PLACEHOLDER))
        with connection.cursor() as cursor:
            cursor.execute(sql, [given.get(value, value) for value in parameters])
            return cursor.fetchall()

    return rows
