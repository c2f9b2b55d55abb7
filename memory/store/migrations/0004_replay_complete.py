import re

from django.db import migrations, models

# How 0.1.0 worded the failures that an outage causes.
OUTAGE = re.compile(
    r"Not sent, as calls kept failing"
    r"|The model server answered (?:40[13489]|429|5\d\d|\d{3}\. Check the model's URL)"
    r"|The model gave no reply in"
    r"|The server of .{1,500} cannot be reached"
)


def is_complete(events):
    called = [event for event in events if event.get("calls")]
    failures = [event for event in called if event["kind"] == "failure"]
    if any(OUTAGE.match(failure["reason"]) for failure in failures):
        return False
    return not failures or len(failures) < len(called)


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
        migrations.RemoveConstraint("replay", "one_per_batch"),
        migrations.RenameField("replay", "batch", "key"),
        migrations.AddConstraint(
            "replay", models.UniqueConstraint(fields=("run", "key"), name="one_replay_per_key")
        ),
        migrations.RunPython(mark_incomplete, migrations.RunPython.noop),
    ]
