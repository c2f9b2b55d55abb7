from django.db import migrations

# With its 1 MB, SQLite writes several pieces in one transaction, and must then merge them.
WIDEN = "INSERT INTO store_search (store_search, rank) VALUES ('hashsize', 16777216)"


def widen_buffer(apps, schema_editor):
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute(WIDEN)


class Migration(migrations.Migration):
    dependencies = [("store", "0009_mappings")]
    operations = [migrations.RunPython(widen_buffer)]
