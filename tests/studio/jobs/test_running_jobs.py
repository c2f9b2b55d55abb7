import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.utils import timezone

from memory.errors import Refused
from studio.deletion.deleting import delete_project
from studio.jobs import queue
from studio.jobs.models import LEASE, Job
from studio.jobs.running import Parts, run_here, run_job, worker_name

pytestmark = pytest.mark.django_db(transaction=True)


def fresh(job):
    return Job.objects.get(pk=job.pk)


def fall_silent(job):
    Job.objects.filter(pk=job.pk).update(heard_at=timezone.now() - 2 * LEASE)


def die(job, progress):
    """Leaves the job as a killed worker would."""
    raise SystemExit


def test_a_job_is_sent_only_once_it_is_committed(job_of, enqueued):
    with transaction.atomic():
        job = queue.start(job_of())
        assert enqueued == []
    assert enqueued == [job.pk]


def test_a_job_delivered_many_times_at_once_is_done_once(job_of):
    calls, together = [], threading.Barrier(4)
    job = job_of(lambda job, progress: calls.append(job.attempt) or {"sheep": 3})

    def deliver(_):
        together.wait()
        run_job(job.pk)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(deliver, range(4)))
    run_job(job.pk)
    assert (calls, fresh(job).state, fresh(job).result) == ([1], "done", {"sheep": 3})


def test_a_worker_that_was_taken_for_dead_cannot_overwrite_its_successor(job_of):
    def work(job, progress):
        if job.attempt == 1:
            fall_silent(job)
            queue.sweep()
            run_job(job.pk)
        return {"attempt": job.attempt}

    job = run_here(job_of(work))
    assert (job.state, job.result) == ("done", {"attempt": 2})


def test_a_live_lease_is_left_alone_and_a_job_that_keeps_killing_workers_fails(job_of, enqueued):
    job = job_of(die)
    for _ in range(queue.MAX_INTERRUPTIONS):
        with pytest.raises(SystemExit):
            run_job(job.pk)
        queue.sweep()
        assert fresh(job).state == "running"
        fall_silent(job)
        queue.sweep(spared=[job.pk])
        assert fresh(job).state == "running"
        queue.sweep()
    assert enqueued == [job.pk] * 2
    assert (fresh(job).state, fresh(job).error[:24]) == ("failed", "Its worker died 3 times.")


def test_stopping_a_worker_is_not_held_against_its_jobs(job_of, enqueued):
    job = job_of(die)
    with pytest.raises(SystemExit):
        run_job(job.pk)
    queue.release(worker_name())
    queue.sweep()
    assert (fresh(job).state, fresh(job).interruptions, enqueued) == ("queued", 0, [job.pk])


def test_a_lost_message_is_sent_again_but_not_at_every_sweep(job_of, enqueued):
    job = job_of()
    fall_silent(job)
    queue.sweep()
    queue.sweep()
    assert enqueued == [job.pk]


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (Refused("No sheep\0."), "No sheep"),
        (OSError(errno.ENOSPC, "No space left on device"), "The disk is full."),
        (KeyError("wolf"), "KeyError: 'wolf'. The worker's log has the details."),
    ],
)
def test_a_job_fails_with_a_reason(job_of, error, reason):
    def work(job, progress):
        raise error

    job = run_here(job_of(work))
    assert job.state == "failed"
    assert job.error.startswith(reason)


def test_cancelling_stops_the_work_at_its_next_report(job_of):
    reached = []

    def work(job, progress):
        queue.cancel(job)
        progress(1, 2)
        reached.append("the end")

    assert (run_here(job_of(work)).state, reached) == ("cancelled", [])


def test_a_job_is_cancelled_only_once_its_last_part_has_stopped(job_of):
    seen = []

    def part(job, progress):
        queue.cancel(job.parent)
        seen.extend(Job.objects.order_by("pk").values_list("state", "cancelling"))
        progress(1, 2)

    job = run_here(job_of(lambda job, progress: Parts("projects.part", [{}, {}]), part))
    assert seen == [("waiting", True), ("running", True), ("cancelled", False)]
    assert set(Job.objects.values_list("state", "cancelling")) == {("cancelled", False)}
    assert job.finished_at


@pytest.mark.parametrize("notice", [queue.sweep, queue.cancel, queue.release])
def test_a_cancelled_job_whose_worker_is_gone_is_not_taken_up_again(job_of, notice):
    job = job_of(die)
    with pytest.raises(SystemExit):
        run_job(job.pk)
    queue.cancel(job)
    fall_silent(job)
    notice(*{queue.cancel: [job], queue.release: [worker_name()]}.get(notice, []))
    assert fresh(job).state == "cancelled"


def test_ctrl_c_cancels_a_commands_job(job_of):
    def work(job, progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_here(job := job_of(work))
    assert fresh(job).state == "cancelled"


def test_trying_again_repeats_only_the_parts_that_failed(job_of):
    done, broken = [], {2}

    def part(job, progress):
        if (number := job.parameters["number"]) in broken:
            raise Refused("Sheep 2 got away.")
        done.append(number)
        return {"sheep": number}

    parts = Parts("projects.part", [{"number": number} for number in (1, 2, 3)], {"field": "east"})
    job = run_here(job_of(lambda job, progress: parts, part))
    assert (job.state, job.error) == ("failed", "Sheep 2 got away. (1 of 3 parts did not finish.)")
    broken.clear()
    queue.retry(job)
    job = run_here(job)
    assert (job.state, job.result, done) == ("done", {"field": "east", "sheep": 6}, [1, 3, 2])
    with pytest.raises(Refused, match="failed or was cancelled"):
        queue.retry(job)


def test_progress_counts_the_parts_that_are_under_way(job_of):
    seen = []

    def part(job, progress):
        progress(1, 2)
        seen.append(fresh(job.parent).percent)
        return {}

    run_here(job_of(lambda job, progress: Parts("projects.part", [{}, {}]), part))
    assert seen == [25, 75]


def test_an_upload_is_kept_until_its_job_has_stored_its_end(job_of, project):
    name = default_storage.save(f"projects/{project.pk}/uploads/0", ContentFile(b"run text"))

    def work(job, progress):
        if job.attempt == 1:
            queue.cancel(job)
        return {}

    job = job_of(work)
    Job.objects.update(parameters={"uploads": [{"stored_as": name}]})
    assert (run_here(job).state, default_storage.exists(name)) == ("cancelled", True)
    queue.retry(job)
    assert (run_here(job).state, default_storage.exists(name)) == ("done", False)


def test_a_job_whose_project_is_deleted_leaves_no_file(job_of, project, owner):
    name = f"projects/{project.pk}/datasets/late.zip"

    def work(job, progress):
        delete_project(owner, project)
        default_storage.save(name, ContentFile(b"run text"))
        return {}

    run_job(job_of(work).pk)
    assert (Job.objects.count(), default_storage.exists(name)) == (0, False)
