from django.db import migrations

from memory.store import search_index


def reindex(apps, schema_editor):
    # SQLite forgets a turn by being told its words, so the index must hold today's.
    search_index.rebuild()


class Migration(migrations.Migration):
    dependencies = [("store", "0002_search_index")]
    operations = [migrations.RunPython(reindex)]
