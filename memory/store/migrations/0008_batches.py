import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


def key():
    return "id", models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    dependencies = [("store", "0007_recorded_context")]
    operations = [
        migrations.AddField("run", "cost", models.FloatField(null=True)),
        migrations.AddField("run", "duration", models.FloatField(null=True)),
        migrations.AddField("outcomechange", "credit", models.TextField(default="")),
        migrations.RemoveConstraint("fingerprint", "one_run"),
        migrations.AddIndex(
            "fingerprint", models.Index(fields=["project", "digest"], name="runs_by_fingerprint")
        ),
        migrations.CreateModel(
            "MetadataValue",
            [
                key(),
                ("name", models.CharField(max_length=200)),
                ("value", models.CharField(max_length=200)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="metadata_values",
                        to="store.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            "Batch",
            [
                key(),
                ("name", models.CharField(max_length=100)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="batches",
                        to="store.project",
                    ),
                ),
                ("runs", models.ManyToManyField(related_name="batches", to="store.run")),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(fields=("project", "name"), name="one_batch")
                ],
            },
        ),
    ]
