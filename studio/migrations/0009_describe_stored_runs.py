"""Gives the runs that are stored already their batches, costs, durations and metadata values."""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import PurePosixPath

from django.db import migrations

SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".zip", ".eval", ".parquet", ".gz", ".zst")
COSTS = ("cost", "cost_usd", "total_cost", "total_cost_usd")
UNITS_PER_SECOND = {"duration": 1, "duration_s": 1, "duration_seconds": 1, "duration_ms": 1000}
TURN_BITS = 20
CHUNK = 200


def name_after(given):
    path = PurePosixPath(given)
    while path.suffix.lower() in SUFFIXES:
        path = path.with_suffix("")
    name = "".join(filter(str.isprintable, path.name))[:90].strip()
    return "runs" if name in ("", "(none)") else name


def groups_of(job, runs):
    """The runs of one import, by the name of the file or folder that they were given in."""
    ids = [pk for pk in (job.result or {}).get("runs", ()) if pk in runs]
    title = job.title.removeprefix("Import ")
    uploads = {upload["name"].partition("/")[0] for upload in job.parameters.get("uploads", ())}
    if len(job.parameters.get("paths", ())) + len(uploads) <= 1:
        return {"API" if title == "body" else name_after(title): ids}
    by_top, groups = defaultdict(list), defaultdict(list)
    for pk in ids:
        by_top[runs[pk][1].partition("/")[0]].append(pk)
    for top, its in by_top.items():
        covers_several_tasks = len({runs[pk][0] for pk in its}) > 1
        groups[name_after(top if covers_several_tasks else title)] += its
    return groups


def sort_into_batches(apps, project):
    rows = project.runs.values_list("pk", "task_key", "source_name")
    runs = {pk: (task_key, source_name) for pk, task_key, source_name in rows}
    batches, made_at = defaultdict(set), {}
    jobs = apps.get_model("studio", "Job").objects.filter(project=project)
    for job in jobs.filter(kind="imports.import_runs", parent=None).order_by("pk").iterator(20):
        for wanted, ids in groups_of(job, runs).items():
            name, number, given = wanted, 1, set(ids)
            # A later job's `results.jsonl` tries the same tasks with other runs.
            while len({runs[pk][0] for pk in given}) > 1 and (
                {runs[pk][0] for pk in batches.get(name, set()) - given}
                & {runs[pk][0] for pk in given - batches.get(name, set())}
            ):
                number += 1
                name = f"{wanted} ({number})"
            if ids:
                batches[name].update(ids)
                made_at.setdefault(name, job.created_at)
    # An import that was cut off has no list of its runs.
    placed = set().union(*batches.values())
    for pk, source_name in project.runs.exclude(source_file=None).values_list("pk", "source_name"):
        if pk not in placed:
            batches[name_after(source_name.partition("/")[0])].add(pk)
    model = apps.get_model("store", "Batch")
    for name, ids in batches.items():
        when = made_at.get(name, project.created_at)
        batch = model.objects.create(project=project, name=name, created_at=when)
        link = model.runs.through
        link.objects.bulk_create(link(batch_id=batch.pk, run_id=pk) for pk in sorted(ids))


def amount(value):
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return float(value) if is_number and 0 <= value < 1e300 else None


def duration(metadata, messages):
    for name, units in UNITS_PER_SECOND.items():
        if amount(metadata.get(name)) is not None:
            return metadata[name] / units
    stamps = (message["timestamp"] for message in messages if message.get("timestamp"))
    times = [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]
    return max(times) - min(times) or None if times else None


def short_values(metadata, prefix=""):
    for key, value in metadata.items():
        name = prefix + key
        if isinstance(value, dict) and not prefix:
            yield from short_values(value, f"{key}.")
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | int | float):
                text = item.strip() if isinstance(item, str) else json.dumps(item)
                if name and text and max(len(name), len(text)) <= 200:
                    yield name, text


def describe(apps, run_ids):
    runs, turns = (apps.get_model("store", name).objects for name in ("Run", "StoredTurn"))
    value = apps.get_model("store", "MetadataValue")
    rows = list(runs.filter(pk__in=run_ids).values_list("pk", "turn_count", "details__values"))
    ends = {pk << TURN_BITS | number for pk, last, _ in rows for number in (0, 1, last)}
    messages, values = defaultdict(list), []
    for pk, of_turn in turns.filter(pk__in=ends).values_list("run", "messages"):
        messages[pk] += of_turn
    for pk, _, details in rows:
        metadata = (details or {}).get("metadata", {})
        costs = (amount(metadata.get(name)) for name in COSTS)
        cost = next((cost for cost in costs if cost is not None), None)
        seconds = duration(metadata, messages[pk])
        if (cost, seconds) != (None, None):
            runs.filter(pk=pk).update(cost=cost, duration=seconds)
        values += (value(run_id=pk, name=n, value=v) for n, v in list(short_values(metadata))[:40])
    value.objects.bulk_create(values)


def upgrade(apps, schema_editor):
    for project in list(apps.get_model("store", "Project").objects.all()):
        sort_into_batches(apps, project)
        run_ids = list(project.runs.values_list("pk", flat=True))
        for start in range(0, len(run_ids), CHUNK):
            describe(apps, run_ids[start : start + CHUNK])


class Migration(migrations.Migration):
    dependencies = [("studio", "0008_dataset_other_projects"), ("store", "0008_batches")]
    operations = [migrations.RunPython(upgrade, migrations.RunPython.noop)]
