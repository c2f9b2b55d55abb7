"""Mends what 0.1.0 stored about an agent's context, as far as the stored runs tell."""

from django.db import migrations

PARTIAL_FORMATS = ("openhands", "inspect")
"""Their compactions were stored as dropping everything, whatever the log said."""


def doubt_compactions(apps, schema_editor):
    events = apps.get_model("store", "StoredEvent").objects
    stored = events.filter(
        kind="compaction", origin="recorded", replay__run__format__in=PARTIAL_FORMATS
    )
    for pk, event in list(stored.values_list("pk", "event")):
        if "position" not in event:
            events.filter(pk=pk).update(event=event | {"known": False})


def mark_private_calls(apps, schema_editor):
    turns = apps.get_model("store", "StoredTurn").objects
    runs = apps.get_model("store", "Run").objects
    for run in list(runs.filter(format="tau2").values_list("pk", flat=True)):
        changed = False
        for pk, messages in list(turns.filter(run=run).values_list("pk", "messages")):
            is_users, marked = False, []
            for message in messages:
                if message["role"] != "tool":
                    is_users = message["role"] == "user" and bool(message.get("tool_calls"))
                marked.append(message | {"unseen": "private"} if is_users else message)
            if marked != messages:
                turns.filter(pk=pk).update(messages=marked)
                changed = True
        if changed:
            runs.filter(pk=run).update(findings_cover=0)
            replays = apps.get_model("store", "Replay").objects
            replays.filter(run=run, origin="replayed").update(complete=False)


class Migration(migrations.Migration):
    dependencies = [("store", "0006_grades")]

    operations = [
        migrations.RunPython(doubt_compactions, migrations.RunPython.noop),
        migrations.RunPython(mark_private_calls, migrations.RunPython.noop),
    ]
