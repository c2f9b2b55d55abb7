"""The tables of a new database, made from the models: replaying every migration takes seconds."""

from typing import cast

from django.apps import apps
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils.module_loading import import_string

SEARCH_INDEX = (
    "memory.store.migrations.0002_search_index.create_index",
    "memory.store.migrations.0010_search_buffer.widen_buffer",
)
"""The one table that no model describes. A test compares the rest with what migrations make."""


def create_schema(database: BaseDatabaseWrapper, loader: MigrationLoader) -> None:
    """All or nothing, in an empty database."""
    record = cast("type[Model]", MigrationRecorder.Migration)
    with database.schema_editor() as editor:
        for model in (record, *apps.get_models()):
            editor.create_model(model)
        for step in SEARCH_INDEX:
            import_string(step)(apps, editor)
        with database.cursor() as cursor:
            cursor.executemany(
                "INSERT INTO django_migrations (app, name, applied) "
                "VALUES (%s, %s, CURRENT_TIMESTAMP)",
                sorted(loader.disk_migrations),
            )
