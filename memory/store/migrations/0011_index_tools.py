from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("store", "0010_search_buffer")]

    operations = [
        migrations.RunSQL(
            "UPDATE store_storedturn SET tool = substr(tool, 1, 500) WHERE length(tool) > 500",
            migrations.RunSQL.noop,
        ),
        migrations.AddIndex(
            "storedturn", models.Index(fields=["run", "tool"], name="turns_by_run")
        ),
        # Left to alter the field, SQLite would copy every turn.
        migrations.RunSQL(
            "DROP INDEX store_storedturn_run_id_0e58e3f3",
            "CREATE INDEX store_storedturn_run_id_0e58e3f3 ON store_storedturn (run_id)",
            state_operations=[
                migrations.AlterField(
                    "storedturn",
                    "run",
                    models.ForeignKey(
                        "store.run", models.CASCADE, db_index=False, related_name="turns"
                    ),
                )
            ],
        ),
    ]
