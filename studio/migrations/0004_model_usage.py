from collections import Counter, defaultdict

from django.db import migrations, models


def count_earlier_calls(apps, schema_editor):
    """Replays kept their calls. Of a scoring or a judging, only its tokens were kept."""
    Usage = apps.get_model("studio", "ModelUsage")
    # An imported replay has no key, and was paid for elsewhere.
    made_here = models.Q(replay__key__startswith="job ") | models.Q(replay__complete=False)
    events = apps.get_model("store", "StoredEvent").objects.filter(
        made_here, origin="replayed", engine__startswith="model:"
    )
    totals = defaultdict(Counter)
    for project, engine, event in events.values_list(
        "replay__run__project", "engine", "event"
    ).iterator():
        for call in event.get("calls", ()):
            was_made = call.get("latency_ms") or call.get("prompt_tokens") or call["reply"]
            if was_made and not call.get("cached"):
                totals[project, engine.removeprefix("model:")].update(
                    calls=1,
                    failures=int(event["kind"] == "failure" and call is event["calls"][-1]),
                    tokens=call.get("prompt_tokens", 0) + call.get("completion_tokens", 0),
                    latency_ms=call.get("latency_ms", 0),
                )
    for (project, model), counts in totals.items():
        Usage.objects.create(project_id=project, purpose="replay", model=model, **counts)
    allowances = apps.get_model("studio", "Allowance").objects.filter(spent__gt=0)
    for kind, purpose in (("replays.score", "assessor"), ("suggestions.judge_runs", "judge")):
        spending = allowances.filter(job__kind=kind).values_list("job", "job__project", "spent")
        for job, project, spent in list(spending):
            Usage.objects.create(project_id=project, job_id=job, purpose=purpose, tokens=spent)


class Migration(migrations.Migration):
    dependencies = [("studio", "0003_remember_submissions_and_invitees"), ("store", "0004_replay_complete")]
    operations = [
        migrations.CreateModel(
            name="ModelUsage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.ForeignKey("store.project", models.CASCADE, related_name="+")),
                ("job", models.ForeignKey("studio.job", models.SET_NULL, null=True, related_name="usages")),
                ("purpose", models.CharField(max_length=10, choices=[("replay", "Replays"), ("committee", "Scoring: committee"), ("assessor", "Scoring: assessor"), ("judge", "Finding pivots")])),
                ("model", models.TextField(default="")),
                ("calls", models.BigIntegerField(default=0)),
                ("failures", models.BigIntegerField(default=0)),
                ("tokens", models.BigIntegerField(default=0)),
                ("latency_ms", models.BigIntegerField(default=0)),
            ],
            options={"constraints": [models.UniqueConstraint(fields=["job", "purpose", "model"], name="one_usage")]},
        ),
        migrations.RunPython(count_earlier_calls, migrations.RunPython.noop),
    ]
