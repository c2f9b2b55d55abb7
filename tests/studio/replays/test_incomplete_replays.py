"""A replay becomes a run's current one only when it is complete."""

from importlib import import_module
from pkgutil import iter_modules

import pytest
from django.db.migrations.loader import MigrationLoader

from annotation.datasets.loading import load_runs
from annotation.datasets.recipe import Recipe
from memory.store import migrations as store_migrations
from memory.store.models import Replay
from memory.store.replays import newest_ids, newest_replay
from studio import migrations as studio_migrations
from studio.llm.models import CachedReply, ModelUsage
from studio.llm.usage import usage_by_model
from tests.support.commands import command
from tests.support.memory_model import memory_model
from tests.support.model_server import Answer, error
from tests.support.studio import api_as, signed_in

REPLAY = ("replay", "--project", "airline", "--engine", "model", "--limit", 1)


@pytest.fixture
def good(runs, server):
    command(*REPLAY)
    CachedReply.objects.all().delete()
    return Replay.objects.get()


def migration(package, name):
    [found] = (each.name for each in iter_modules(package.__path__) if each.name.endswith(name))
    return import_module(f"{package.__name__}.{found}")


@pytest.mark.parametrize(
    ("script", "then"),
    [
        pytest.param(3, error(503), id="an outage halfway"),
        pytest.param(0, error(400), id="every call rejected"),
        pytest.param(0, Answer(""), id="every reply empty"),
    ],
)
def test_the_last_good_replay_stays_current_everywhere(good, server, owner, project, script, then):
    server.script(*[memory_model()] * script)
    server.then = then
    status, printed = command(*REPLAY)
    assert status == 1
    assert "Earlier replays stay current for 1 of 1 run" in printed["error"]
    assert newest_replay(good.run) == good
    assert Replay.objects.get(pk__in=newest_ids(Replay.objects.all())) == good
    memory = api_as(owner).get(f"/api/v1/runs/{good.run_id}/memory/").json()
    assert memory["replay"]["id"] == good.pk
    assert [replay["complete"] for replay in memory["replays"]] == [True, False]
    [exported] = load_runs(owner, project, Recipe(kind="sft", rows="memory"), [good.run_id])
    [current] = exported.replays
    assert {kept.id for kept in current.events} == set(good.events.values_list("pk", flat=True))
    page = signed_in(owner).get("/projects/airline/replays/").text
    assert ("notice row error" in page, "notice row success" in page) == (True, False)


@pytest.mark.parametrize(
    ("fault", "complete"),
    [
        (error(500), False),
        (error(429), False),
        (error(401), False),
        (error(400, code="insufficient_quota"), False),
        (Answer(hang_up=True), False),
        (Answer("Late.", delay=3), False),
        (error(400, "The context length is 512."), True),
        (Answer("<status>Half", finish_reason="length"), True),
    ],
)
def test_one_unanswered_call_leaves_a_gap_and_one_bad_answer_does_not(
    runs, server, settings, fault, complete
):
    settings.OPERATOR["models"]["default"]["timeout_seconds"] = 2
    server.script(fault)
    command(*REPLAY)
    assert Replay.objects.values_list("complete", "failure_count").get() == (complete, 1)


def test_resuming_fills_the_gap_and_makes_it_current(good, server, project):
    server.script(error(503))
    command(*REPLAY)
    assert command(*REPLAY, "--resume", project.jobs.latest("pk").pk)[0] == 0
    newest = newest_replay(good.run)
    assert (newest != good, newest.failure_count) == (True, 0)


def test_an_incomplete_replay_stays_so_when_it_is_downloaded_and_imported(good, server, tmp_path):
    server.then = error(503)
    command(*REPLAY)
    command("download", "--project", "airline", "--out", tmp_path / "runs.jsonl")
    command("ingest", tmp_path / "runs.jsonl", "--project", "copy", "--no-replay")
    copies = Replay.objects.filter(run__project__slug="copy").order_by("pk")
    assert [replay.complete for replay in copies] == [True, False]


def test_upgrading_finds_incomplete_replays_and_what_was_sent(good, server, project):
    command(*REPLAY)
    command(*REPLAY)
    CachedReply.objects.all().delete()
    server.then = error(503)
    command(*REPLAY)
    [before] = usage_by_model(project)
    Replay.objects.update(complete=True)
    ModelUsage.objects.all().delete()
    apps = MigrationLoader(None).project_state().apps
    migration(store_migrations, "replay_complete").mark_incomplete(apps, None)
    migration(studio_migrations, "model_usage").count_earlier_calls(apps, None)
    assert [replay.complete for replay in Replay.objects.order_by("pk")] == [True] * 3 + [False]
    [after] = usage_by_model(project)
    assert after | {"newest": 0} == before | {"newest": 0}
    assert after["all_calls"] == len(server.requests)
