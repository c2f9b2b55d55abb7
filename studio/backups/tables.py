"""Any model's rows as JSON that is the same on both databases."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from django.apps.registry import Apps
from django.db import connection
from django.db.models import AutoField, ExpressionWrapper, F, Field, Model, TextField

LEFT_OUT = {
    # These last minutes or days, and a link that has been used must not work again.
    *("axes", "sessions", "studio.signinlink", "studio.submission", "studio.worker"),
    # A backup holds no file that is waiting to be removed.
    "studio.pendingdeletion",
    # Roles are memberships. Django's permissions are not used.
    *("contenttypes", "auth.group", "auth.permission"),
    *("auth.group_permissions", "auth.user_groups", "auth.user_user_permissions"),
}
ROWS_READ_AT_ONCE = 100
BYTES_WRITTEN_AT_ONCE = 2**20


def kept_models(apps: Apps) -> dict[str, type[Model]]:
    return {
        model._meta.label_lower: model
        for model in apps.get_models(include_auto_created=True)
        if LEFT_OUT.isdisjoint((model._meta.app_label, model._meta.label_lower))
    }


def fields_of(model: type[Model]) -> dict[str, Field]:
    return {str(field.column): field for field in model._meta.concrete_fields}


def dump(model: type[Model]) -> Iterator[bytes]:
    # Text is copied as it is stored, and never through the types that today's code reads it as.
    values = [
        ExpressionWrapper(F(field.attname), TextField()) if _is_text(field) else field.attname
        for field in fields_of(model).values()
    ]
    rows = model._base_manager.order_by("pk").values_list(*values)
    for row in rows.iterator(ROWS_READ_AT_ONCE):
        yield msgspec.json.encode(row) + b"\n"


def load(model: type[Model], columns: list[str], lines: Iterable[bytes]) -> Iterator[int]:
    """Insert the rows, and yield how many after each batch."""
    fields, quote = fields_of(model), connection.ops.quote_name
    readers = [_reader(fields[column]) for column in columns]
    insert = (
        f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, columns))}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )
    for batch in _batches(lines):
        rows = [
            [read(value) for read, value in zip(readers, msgspec.json.decode(line), strict=True)]
            for line in batch
        ]
        with connection.cursor() as cursor:
            cursor.executemany(insert, rows)
        yield len(rows)


def last_id(model: type[Model]) -> int:
    if not isinstance(model._meta.pk, AutoField):
        return 0
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", _key(model)[:1])
        else:
            cursor.execute(
                "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", _key(model)
            )
        return cursor.fetchone()[0] or 0


def continue_ids(model: type[Model], last: int) -> None:
    table, column = _key(model)
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        else:
            cursor.execute(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, last]
            )


def _key(model: type[Model]) -> list[str]:
    return [model._meta.db_table, str(model._meta.pk.column)]


def _is_text(field: Field) -> bool:
    return field.get_internal_type() == "TextField"


def _reader(field: Field) -> Callable[[Any], Any]:
    if _is_text(field):
        return lambda value: value
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if size >= BYTES_WRITTEN_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
