"""Batches: their names, the grid, the comparison, and the list's columns and filters."""

from importlib import import_module

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from scipy.stats import ttest_rel

from memory.store.batches import add_to_batch
from memory.store.models import Batch, MetadataValue, Run
from tests.support.commands import command
from tests.support.logs import json_lines, message, write_files
from tests.support.studio import api_as, finish_jobs, signed_in
from tests.support.turns import says, transcript_of, user

TEMPLATE = "You are a careful engineer.\nSolve the following task: {}\nSubmit when you are done."


def row(task, model="small", **fields):
    said = [message("user", TEMPLATE.format(f"mend {task}")), message("assistant", "Done.")]
    return {"task_id": task, "model": model, "messages": said, **fields}


def job(model="small", tasks="ab"):
    return json_lines([row(task, model) for task in tasks])


def sizes():
    return {batch.name: batch.runs.count() for batch in Batch.objects.all()}


@pytest.fixture
def ingest(project, tmp_path):
    def run(files, *given, options=()):
        write_files(tmp_path, files)
        paths = [tmp_path / name for name in given or files]
        return command("ingest", *paths, "--project", "Airline", "--no-replay", *options)[1]

    return run


@pytest.fixture
def batch_of(project, add_run):
    """Each task's attempts are letters: passed, failed, invalid or unknown."""
    fields = {
        "p": {"outcome": "success", "submission": "diff\n@@ -1 +1 @@\n-old\n+right"},
        "f": {"outcome": "failure", "submission": "41", "answer_key": {"answer": "42"}},
        "i": {"invalid": "the grader crashed"},
        "u": {},
    }

    def make(name, cost=None, **tasks):
        logs = (
            transcript_of(
                user(TEMPLATE.format(f"mend {task}")),
                says("41"),
                task_id=task,
                attempt=f"{name}{number}",
                metadata={"cost": cost} if cost else {},
                **fields[letter],
            )
            for task, attempts in tasks.items()
            for number, letter in enumerate(attempts)
        )
        add_to_batch(project, name, [add_run(log).pk for log in logs])

    return make


def test_a_batch_is_named_after_what_was_given(ingest):
    assert ingest({"v1.2.jsonl": job()})["batches"] == ["v1.2"]
    ingest({"nightly/a.jsonl": job("a"), "nightly/b.jsonl": job("b")}, "nightly")
    assert ingest({"d.jsonl": job("d"), "c.jsonl": job("c")})["batches"] == ["d", "c"]
    ingest({"trials/1.json": row("a", "e"), "trials/2.json": row("b", "e")})
    ingest({"again.jsonl": job()}, options=["--batch", " Baseline "])

    assert sizes() == {"v1.2": 2, "nightly": 4, "c": 2, "d": 2, "trials": 2, "Baseline": 2}


def test_another_jobs_file_of_the_same_name_is_another_batch(ingest):
    for _ in range(2):
        ingest({"old/results.jsonl": job("old")})
        ingest({"new/results.jsonl": job("new")})
    ingest({"new/results.jsonl": job("new", "abc")}, "new/results.jsonl")
    ingest({"old/results.jsonl": job("old", "abc")}, "old/results.jsonl")

    assert sizes() == {"results": 3, "results (2)": 3}


def test_the_page_and_the_api_take_a_name(project, owner):
    api, address = api_as(owner), "/api/v1/runs/?project=airline&replay=false"
    for model, query in (("a", "&batch=v/1"), ("b", "&name=b.jsonl"), ("c", "")):
        api.post(address + query, job(model), content_type="text/plain")
    upload = SimpleUploadedFile("d.jsonl", job("d").encode())
    signed_in(owner).post("/projects/airline/upload/", {"files": upload, "batch": "Dropped"})
    finish_jobs()

    assert sizes() == {"v/1": 2, "b": 2, "API": 2, "Dropped": 2}
    assert (
        api.post(f"{address}&batch={'x' * 101}", job(), content_type="text/plain").status_code
        == 400
    )
    found = api.get("/api/v1/runs/", {"batch": "v/1"}).json()["results"]
    assert [(run["model"], run["batches"]) for run in found] == [("a", ["v/1"])] * 2


def test_a_batch_is_renamed_and_only_an_owner_removes_it(batch_of, owner, reviewer):
    batch_of("old", a="p")
    batch_of("new", a="f")
    address = "/projects/airline/tasks/batches/change/?batch="

    assert signed_in(reviewer).post(f"{address}old", {"name": "new"}).status_code == 409
    signed_in(reviewer).post(f"{address}old", {"name": "first"})
    assert signed_in(reviewer).post(f"{address}new", {"remove": 1}).status_code == 403
    signed_in(owner).post(f"{address}new", {"remove": 1})
    assert (sizes(), Run.objects.count()) == ({"first": 1}, 2)
    listed = api_as(owner).get("/api/v1/projects/airline/batches/").json()["results"]
    assert [(batch["name"], batch["passed"], batch["failed"]) for batch in listed] == [
        ("first", 1, 0)
    ]


def test_the_upgrade_gives_stored_runs_what_an_import_would(ingest):
    ingest({"old/results.jsonl": job("old")})
    ingest({"new/results.jsonl": job("new")})
    ingest({"c.jsonl": job("c"), "d.jsonl": job("d")})
    ingest({"e.json": row("a", "e", cost=0.5, duration_ms=1500, config={"seed": 3}, tags=["x"])})

    def stored():
        values = set(MetadataValue.objects.values_list("run", "name", "value"))
        return sizes(), values, set(Run.objects.values_list("pk", "cost", "duration"))

    imported = stored()
    for model in (Batch, MetadataValue):
        model.objects.all().delete()
    Run.objects.update(cost=None, duration=None)

    then = MigrationLoader(connection).project_state().apps
    import_module("studio.migrations.0009_describe_stored_runs").upgrade(then, None)
    assert stored() == imported
    assert Run.objects.filter(cost=0.5, duration=1.5).exists()


def test_the_grid_sorts_tasks_by_how_they_go(batch_of, add_run, owner):
    batch_of("old", easy="pp", hard="ff", flaky="pf", fixed="ff", broken_grader="iu")
    batch_of("new", easy="pi", hard="fi", flaky="pp", fixed="pp")
    add_run(transcript_of(user("Look it up"), source_id="child", parent_source_id="parent"))

    def grid(**query):
        return signed_in(owner).get("/projects/airline/tasks/", query).context

    whole = grid()
    assert [(row.run.task_id, row.task.pattern) for row in whole["rows"]] == [
        *(("hard", "fails"), ("fixed", "differs"), ("flaky", "flaky"), ("easy", "passes")),
        ("broken_grader", "ungraded"),
    ]
    tallies = [(name, tally.rate, tally.invalid) for name, _, tally in whole["grid"].columns]
    assert tallies == [("old", 3 / 8, 1), ("new", 5 / 6, 2)]
    assert (whole["rows"][0].request, whole["rows"][0].reason) == ("hard", "Wrong answer")
    assert [row.run.task_id for row in grid(show="old", pattern="fails")["rows"]] == [
        "hard",
        "fixed",
    ]
    assert [len(cell.attempts) for cell in grid(batch="new")["rows"][0].cells] == [2]


def compared(user, a="old", b="new"):
    return api_as(user).get("/api/v1/projects/airline/comparison/", {"a": a, "b": b})


def test_two_batches_are_paired_by_task_without_their_invalid_runs(batch_of, owner):
    batch_of("old", 0.5, same="pf", fixed="ff", eased="ff", broken="p", lost="p", dropped="f")
    batch_of("new", 2.0, same="fpi", fixed="p", eased="pfff", broken="ff", lost="ii", added="p")
    found = compared(owner).json()

    assert (found["tasks"], found["better"], found["worse"]) == (4, ["fixed", "eased"], ["broken"])
    assert found["difference"] == pytest.approx(0.25 / 4)
    assert (found["a"]["cost"], found["b"]["cost"], found["b"]["invalid"]) == (0.5, 2.0, 3)
    assert [(shift["reason"], shift["a"], shift["b"]) for shift in found["reasons"]] == [
        ("wrong_answer", 5, 6)
    ]
    assert compared(owner, b="newer").status_code == 404
    assert compared(owner, b="").status_code == 400


def test_the_interval_is_a_paired_t_interval_and_never_a_point(batch_of, owner):
    before, after = "ffffffffpppp", "ppppffffppfp"
    batch_of("old", **{f"t{number}": letter for number, letter in enumerate(before)})
    batch_of("new", **{f"t{number}": letter for number, letter in enumerate(after)})
    batch_of("apart", other="p")
    rates = ([float(letter == "p") for letter in letters] for letters in (after, before))

    assert compared(owner).json()["interval"] == pytest.approx(
        list(ttest_rel(*rates).confidence_interval())
    )
    assert compared(owner, b="old").json()["interval"] == pytest.approx([-0.265, 0.265], abs=0.001)
    assert compared(owner, b="apart").json()["difference"] is None


def test_a_broken_task_opens_its_two_runs_with_their_endings(batch_of, owner):
    batch_of("old", broken="fp")
    batch_of("new", broken="if")
    client = signed_in(owner)
    passed, failed = Run.objects.get(attempt="old1"), Run.objects.get(attempt="new1")
    link = f"/runs/{passed.pk}/compare/?with={failed.pk}"

    page = client.get("/projects/airline/tasks/comparison/").text
    assert link in page
    assert "No clear difference" in page
    both = client.get(link).text
    assert '<span class="gain">+right' in both
    assert "Final answer" in both


def listed(user, **query):
    return signed_in(user).get("/projects/airline/", query).context


def test_the_list_counts_invalid_runs_apart(batch_of, owner):
    batch_of("old", a="pffiiiu")
    tabs = listed(owner)["tabs"]

    assert [(tab.title, tab.runs) for tab in tabs] == [
        *(("All", 7), ("Failed", 2), ("Succeeded", 1), ("Unknown", 1), ("Invalid", 3))
    ]
    for tab in tabs:
        shown = signed_in(owner).get(f"/projects/airline/?{tab.query}").context
        assert len(shown["rows"]) == tab.runs
        assert [one.title for one in shown["tabs"] if one.is_current] == [tab.title]


def test_the_list_shows_amounts_and_filters_on_metadata(ingest, owner):
    rows = [
        row("the roof", reward=0.25, cost=1.5, duration=94, config={"seed": 1}, tags=["a", "b"]),
        row("a door", reward=1, config={"seed": 2}, tags=["b"]),
        row("two gates", reward=0, cost=3),
    ]
    ingest({"job.jsonl": json_lines(rows)})

    def tasks(**query):
        return [row.run.task_id for row in listed(owner, **query)["rows"]]

    first = listed(owner, **{"metadata.config.seed": "1"})["rows"][0]
    cells = {column.title: parts[0].text for column, parts in first.cells}
    assert {
        "Batch": "job",
        "reward": "0.25",
        "Cost": "$1.50",
        "Duration": "1m 34s",
    }.items() <= cells.items()
    assert first.request == "the roof"
    assert tasks(**{"metadata.tags": "b"}) == ["the roof", "a door"]
    assert tasks(**{"metadata.tags": "(none)"}) == ["two gates"]
    assert tasks(sort="cost") == ["two gates", "the roof", "a door"]
    listing = listed(owner, sort="cost")["listing"]
    assert listing.following(first.run).task_id == "a door"
    assert "metadata.config.seed=2" in signed_in(owner).get("/projects/airline/metadata/").text
