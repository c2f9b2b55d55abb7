from django.db import migrations, models


def name_later_tools(apps, schema_editor):
    turns = apps.get_model("store", "StoredTurn").objects
    runs = apps.get_model("store", "Run").objects
    calling = turns.filter(run=models.OuterRef("pk")).exclude(tool="").values("run")
    firsts = calling.annotate(count=models.Count("pk")).values("count")
    for run in list(runs.filter(tool_call_count__gt=firsts).values_list("pk", flat=True)):
        for pk, first, messages in list(
            turns.filter(run=run).exclude(tool="").values_list("pk", "tool", "messages")
        ):
            names = {call["name"][:500] for call in messages[0]["tool_calls"]} - {first}
            if names:
                turns.filter(pk=pk).update(later_tools="\n".join(["", *sorted(names), ""]))


class Migration(migrations.Migration):
    dependencies = [("store", "0011_index_tools")]

    operations = [
        migrations.AddField("storedturn", "later_tools", models.TextField(null=True)),
        migrations.AddIndex(
            "storedturn",
            models.Index(
                fields=["run"],
                name="turns_with_later_tools",
                condition=models.Q(later_tools__isnull=False),
            ),
        ),
        migrations.RunPython(name_later_tools, migrations.RunPython.noop),
    ]
