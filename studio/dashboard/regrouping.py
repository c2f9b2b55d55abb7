"""A query over another query's rows, which Django cannot write.

Counting them in Python would hold up the threads that draw the other charts.
"""

from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet


def regrouped(rows: QuerySet[Any, Any], columns: str, query: str) -> list[Any]:
    """`query` reads `rows`, a `values_list`, as the table `found` with these columns."""
    try:
        sql, parameters = rows.query.sql_with_params()
    except EmptyResultSet:
        return []
    with connection.cursor() as cursor:
        cursor.execute(f"WITH found ({columns}) AS ({sql}) {query}", parameters)
        return cursor.fetchall()
