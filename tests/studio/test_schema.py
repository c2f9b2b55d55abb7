"""A new home's database is made without running the migrations."""

from collections import Counter

import pytest
from django.db import connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from studio.system.schema import create_schema


def described(database):
    """Without the order of columns and the names that Django makes up."""
    tables = {}
    with database.cursor() as cursor:
        for table in database.introspection.table_names(cursor):
            cursor.execute(f'PRAGMA table_info("{table}")')
            columns = {row[1:] for row in cursor.fetchall()}
            rules = database.introspection.get_constraints(cursor, table).values()
            tables[table] = columns, Counter(str(sorted(rule.items())) for rule in rules)
        cursor.execute("SELECT sql FROM sqlite_master WHERE type IN ('trigger', 'view')")
        return tables, sorted(cursor.fetchall())


@pytest.mark.once
def test_it_is_the_database_that_the_migrations_make(db, tmp_path):
    migrated = connections["default"]
    new = DatabaseWrapper(migrated.settings_dict | {"NAME": tmp_path / "new.db"}, "new")
    connections["new"] = new
    try:
        create_schema(new, MigrationExecutor(migrated).loader)
        assert described(new) == described(migrated)
        with new.cursor() as cursor:
            cursor.execute("SELECT app, name FROM django_migrations")
            assert set(cursor.fetchall()) == set(
                MigrationExecutor(migrated).loader.applied_migrations
            )
    finally:
        new.close()
        del connections["new"]
