from django.db import migrations, models

from memory.store.fields import StructField

OUTCOMES = [("failure", "failure"), ("success", "success"), ("unknown", "unknown")]


def keep_what_files_said(apps, schema_editor):
    runs = apps.get_model("store", "Run").objects
    runs.update(reported_outcome=models.F("outcome"))
    corrections = apps.get_model("store", "OutcomeChange").objects.filter(user__isnull=False)
    for run, before in list(corrections.order_by("-pk").values_list("run", "before")):
        runs.filter(pk=run).update(reported_outcome=before)
    rewarded = runs.filter(reward__isnull=False)
    rewarded.exclude(format__in=("tau-bench", "tau2")).update(outcome_inferred=True)
    for run, reward in list(rewarded.values_list("pk", "reward")):
        runs.filter(pk=run).update(scores={"reward": reward})


class Migration(migrations.Migration):
    dependencies = [("store", "0005_images")]
    operations = [
        migrations.AddField("project", "grading_settings", StructField(null=True)),
        migrations.AddField("run", "findings_version", models.IntegerField(default=0)),
        migrations.AddField("run", "reasons_version", models.IntegerField(default=0)),
        migrations.AddField("run", "invalid", models.TextField(default="")),
        migrations.AddField("run", "outcome_inferred", models.BooleanField(default=False)),
        migrations.AddField(
            "run",
            "reported_outcome",
            models.CharField(choices=OUTCOMES, default="unknown", max_length=10),
        ),
        migrations.AddField("run", "scores", StructField(default=dict)),
        migrations.CreateModel(
            "StoredReason",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=20)),
                ("subject", models.TextField()),
                ("group", models.TextField()),
                ("reason", StructField()),
                ("run", models.ForeignKey("store.run", models.CASCADE, related_name="reasons")),
            ],
        ),
        migrations.RunPython(keep_what_files_said, migrations.RunPython.noop),
    ]
