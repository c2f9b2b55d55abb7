"""A new database is made without running the migrations."""

from collections import Counter

import pytest
from django.db import connections
from django.db.backends.postgresql import base as postgresql
from django.db.backends.sqlite3 import base as sqlite3
from django.db.migrations.executor import MigrationExecutor

from studio.system.schema import create_schema
from tests.support.installation import DATABASE, scratch_database

# Django's own migrations give these a wider id than its models do.
UNUSED = {"auth_group_permissions", "auth_user_groups", "auth_user_user_permissions"}
COLUMNS = {
    "sqlite": 'SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_info(%s)',
    "postgresql": "SELECT attname, format_type(atttypid, atttypmod), attnotnull, attidentity, "
    "attstorage, attcompression, attcollation, pg_get_expr(adbin, adrelid) FROM pg_attribute "
    "LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) "
    "WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped",
}
OTHER_OBJECTS = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE type IN ('trigger', 'view')",
    "postgresql": "SELECT substring(indexdef FROM ' ON .*') FROM pg_indexes "
    "WHERE schemaname = 'public' "
    "UNION ALL SELECT relname || reloptions::text FROM pg_class "
    "WHERE relkind = 'r' AND reloptions IS NOT NULL "
    "UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal",
}


def described(database):
    """Without the order of columns and the names that Django makes up."""
    tables = {}
    with database.cursor() as cursor:
        for table in set(database.introspection.table_names(cursor)) - UNUSED:
            cursor.execute(COLUMNS[database.vendor], [table])
            columns = set(cursor.fetchall())
            rules = database.introspection.get_constraints(cursor, table).values()
            tables[table] = columns, Counter(str(sorted(rule.items())) for rule in rules)
        cursor.execute(OTHER_OBJECTS[database.vendor])
        return tables, sorted(cursor.fetchall())


@pytest.fixture
def empty_name(tmp_path):
    if DATABASE:
        with scratch_database(DATABASE) as url:
            yield url.rpartition("/")[2]
    else:
        yield tmp_path / "new.db"


def test_it_is_the_database_that_the_migrations_make(db, empty_name):
    migrated = connections["default"]
    backend = postgresql if DATABASE else sqlite3
    new = backend.DatabaseWrapper(
        migrated.settings_dict | {"NAME": empty_name, "OPTIONS": {}}, "new"
    )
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
