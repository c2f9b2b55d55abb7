from django.db import migrations, models

from memory.model_calls import is_complete


def mark_incomplete(apps, schema_editor):
    replays = apps.get_model("store", "Replay").objects
    events = apps.get_model("store", "StoredEvent").objects.exclude(origin="asked")
    failing = replays.filter(origin="replayed", failure_count__gt=0)
    for pk in list(failing.values_list("pk", flat=True)):
        if not is_complete(list(events.filter(replay=pk).values_list("event", flat=True))):
            replays.filter(pk=pk).update(complete=False)


class Migration(migrations.Migration):
    dependencies = [("store", "0003_index_escaped_text")]
    operations = [
        migrations.AddField("replay", "complete", models.BooleanField(default=True)),
        migrations.RunPython(mark_incomplete, migrations.RunPython.noop),
    ]
