from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0007_pivot_tests")]

    operations = [
        migrations.AddIndex(
            "label", models.Index(fields=["project", "kind", "run"], name="labels_by_kind")
        ),
        migrations.AddIndex("item", models.Index(fields=["queue", "run"], name="items_by_run")),
    ]
