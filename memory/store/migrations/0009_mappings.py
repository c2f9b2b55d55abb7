from django.db import migrations

import memory.store.fields


class Migration(migrations.Migration):
    dependencies = [("store", "0008_batches")]

    operations = [
        migrations.AddField("project", "mappings", memory.store.fields.StructField(default=tuple)),
    ]
