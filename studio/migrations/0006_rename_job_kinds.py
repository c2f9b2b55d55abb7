from django.db import migrations


def rename(apps, schema_editor):
    jobs = apps.get_model("studio", "Job").objects
    jobs.filter(kind="experiments.play").update(kind="experiments.run_rollouts")


class Migration(migrations.Migration):
    dependencies = [("studio", "0005_record_deletions")]
    operations = [migrations.RunPython(rename, migrations.RunPython.noop)]
