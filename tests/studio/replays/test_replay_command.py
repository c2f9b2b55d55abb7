import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.utils import timezone

from memory.progress import no_progress
from memory.store.models import Replay, StoredEvent
from memory.store.replays import project_settings
from studio.jobs import queue
from studio.jobs.models import Job, Worker
from studio.jobs.running import run_here
from studio.replays import enqueue, jobs
from tests.support.commands import command
from tests.support.installation import wait_for
from tests.support.memory_model import memory_model, service_steps
from tests.support.model_server import Answer, error
from tests.support.turns import transcript_of

REPLAY = ("replay", "--project", "airline")
WITH_MODEL = (*REPLAY, "--engine", "model")


def model_job(owner, project):
    runs = enqueue.chosen_runs(owner, project)
    return enqueue.replay_job(owner, project, runs, project_settings(project), "default")


def test_options_hold_for_one_replay_and_call_no_model(runs, project, server):
    assert command(*REPLAY, "--trigger-tokens", 200, "--page-tokens", 150) == (
        0,
        {
            "replayed": 2,
            "job": Job.objects.get(parent=None).pk,
            "pending": 0,
            "sent": 0,
            "spent": 0,
        },
    )
    command(*REPLAY, "--outcome", "failure")
    first, second = runs[0].replays.order_by("pk")
    assert (first.settings.trigger_tokens, first.settings.page_tokens) == (200, 150)
    assert (second.settings, runs[1].replays.count()) == (project.memory_settings, 1)
    assert server.requests == []


def test_model_replay_records_its_cost_and_a_second_is_free(runs, server):
    _, estimate = command(*WITH_MODEL, "--estimate")
    assert (server.requests, Replay.objects.count()) == ([], 0)
    status, first = command(*WITH_MODEL)
    assert (status, first["replayed"], first["failures"]) == (0, 2, 0)
    assert first["spent"] / 2 < estimate["tokens"] < first["spent"] * 2
    sent = len(server.requests)
    _, second = command(*WITH_MODEL)
    assert (second["spent"], second["calls"], len(server.requests)) == (0, first["calls"], sent)
    assert (first["sent"], second["sent"]) == (sent, 0)
    assert [replay.engine for replay in runs[0].replays.all()] == ["model:scripted"] * 2


def test_failed_calls_are_counted_with_their_commonest_cause(runs, server):
    server.then = memory_model(bank=Answer("<status>Half", finish_reason="length"))
    _, printed = command(*WITH_MODEL, "--limit", 1)
    assert printed["failures"] == runs[0].turn_count
    assert "max_output_tokens" in printed["reason"]


def test_cap_stops_the_job_and_resuming_pays_for_nothing_twice(runs, server):
    status, stopped = command(*WITH_MODEL, "--max-tokens", 6_000)
    job = Job.objects.get()
    assert status == 1
    assert "cap of 6,000" in stopped["error"]
    assert f"--resume {job.pk}" in stopped["error"]
    assert 0 < job.allowance.spent <= 6_000
    sent = list(server.requests)
    status, resumed = command(*REPLAY, "--resume", job.pk, "--max-tokens", 1_000_000)
    assert (status, resumed["replayed"], Replay.objects.count()) == (0, 2, 2)
    assert not any(request in sent for request in server.requests[len(sent) :])


def test_outage_is_shown_stops_the_job_and_is_redone_on_resuming(runs, server):
    server.then = error(503, "Overloaded")
    status, stopped = command(*WITH_MODEL, "--limit", 1)
    assert (status, len(server.requests)) == (1, 5)
    assert "Overloaded" in stopped["error"]
    assert set(StoredEvent.objects.values_list("kind", flat=True)) == {"failure", "page"}
    server.then = memory_model()
    assert command(*REPLAY, "--resume", Job.objects.get().pk)[1]["failures"] == 0


def test_cancelled_replay_stops_calling_and_can_resume(runs, server, owner, project):
    release = threading.Event()
    server.script(*[Answer("<no_change/>", hold=release)] * 2)
    job = model_job(owner, project)
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(lambda: (run_here(job), connection.close()))
        wait_for(lambda: server.in_flight == 2)
        queue.cancel(job)
        threading.Timer(1.5, release.set).start()
        working.result()
    assert Replay.objects.count() == 0
    assert len(server.requests) <= 4
    assert command(*REPLAY, "--resume", job.pk)[1]["replayed"] == 2


def test_each_worker_gets_a_share_under_one_cap(runs, server, owner, project):
    for name in ("a", "b"):
        Worker.objects.create(name=name, heard_at=timezone.now())
    job = run_here(model_job(owner, project))
    assert [part.parameters["runs"] for part in job.parts.order_by("pk")] == [[r.pk] for r in runs]
    assert (job.state, job.result["replayed"]) == ("done", 2)
    assert 0 < job.allowance.spent <= job.result["tokens"]


def test_shares_are_even_in_turns(runs, server, owner, project, add_run):
    long = add_run(transcript_of(*service_steps(10, "A long one.")))
    for name in ("a", "b"):
        Worker.objects.create(name=name, heard_at=timezone.now())
    job = model_job(owner, project)
    shares = [part["runs"] for part in jobs.replay(job, no_progress).parameters]
    assert shares == [[long.pk], [run.pk for run in runs]]


def test_what_cannot_work_is_refused_with_the_way_out(runs):
    assert "CUEBOOK_MODEL_URL" in command(*WITH_MODEL)[1]["error"]
    assert "calls no model" in command(*REPLAY, "--engine=extractive", "--model=x")[1]["error"]
    assert "out of range" in command(*REPLAY, "--trigger-tokens", 3)[1]["error"]
    assert "no such runs" in command(*REPLAY, "--outcome", "unknown")[1]["error"]
    assert not Job.objects.exists()
