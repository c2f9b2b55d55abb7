"""Deleting. Rows go before files, so an interruption never leaves a row without its file."""

import logging

from django.contrib.auth.models import User
from django.db import transaction

from annotation.causes.editing import forget_run
from annotation.models import StoredClues
from memory.errors import Conflict
from memory.store import search_index
from memory.store.access import require_role
from memory.store.models import Project, Role, Run
from memory.store.turns import stored_turns
from studio.causes.jobs import forget_in_groupings
from studio.cleanup.finishing import finish_deletions
from studio.cleanup.models import PendingDeletion
from studio.deletion.consequences import originals_of
from studio.experiments.saving import note_deletion
from studio.imports.report import ABOUT_RUNS
from studio.jobs import queue, stored_files
from studio.jobs.models import Job
from studio.llm.models import CachedReply
from studio.llm.outbox import forget_requests

TURNS_PER_TRANSACTION = 2_000
REASON_REMOVED = "Its reason was removed when one of its runs was deleted."
log = logging.getLogger(__name__)


def delete_run(user: User, run: Run) -> str:
    """Returns a warning if traces may be left in the database file, as `delete_project` does."""
    project, run_id = run.project, run.pk
    require_role(user, project, Role.OWNER)
    with transaction.atomic():
        # A running job holds the text in memory, and could store it again.
        if job := project.jobs.filter(state=Job.State.RUNNING).first():
            raise Conflict(
                f"The job “{job.title}” is running, and may be using this run. "
                "Wait for it, or cancel it on the Jobs page. Then delete the run."
            )
        # A file that waits for a mapping is tied to no run, and may hold any.
        unread = project.source_files.filter(runs=None, also_holds=None)
        originals = [*originals_of(run), *unread]
        uploads = _forget_in_jobs(run)
        images = list(run.images.values_list("sha256", flat=True))
        project.traces.filter(run=run).delete()
        # A reply is cached under a hash of its request, so nothing tells which run it quotes.
        CachedReply.objects.filter(project=project).delete()
        forget_requests(project)
        # The other attempts' clues may quote this run.
        StoredClues.objects.filter(run__project=project, run__task_key=run.task_key).delete()
        note_deletion(run)
        forget_run(run)
        forget_in_groupings(project)
        _delete_rows([run])
        project.source_files.filter(pk__in=[original.pk for original in originals]).delete()
        files = uploads + images + [original.sha256 for original in originals]
        PendingDeletion.objects.create(project_id=project.pk, files=files)
    log.info("%s deleted run %s of project %s", user.username, run_id, project.slug)
    return finish_deletions()


def delete_project(user: User, project: Project) -> str:
    require_role(user, project, Role.OWNER)
    for job in project.jobs.filter(parent=None, state__in=Job.ACTIVE):
        queue.cancel(job)
    while not _delete_some(project):
        pass
    log.info("%s deleted project %s", user.username, project.slug)
    return finish_deletions()


@transaction.atomic
def _delete_some(project: Project) -> bool:
    """A short transaction's worth of runs, or once none is left the project. True at the end."""
    # Whoever saves a run takes this lock too, so none is added behind the last batch.
    list(Project.objects.select_for_update(no_key=True).filter(pk=project.pk).values("pk"))
    # Originals go first, since each may hold the text of any run.
    digests = list(project.source_files.values_list("sha256", flat=True))
    project.source_files.all().delete()
    PendingDeletion.objects.create(project_id=project.pk, files=digests)
    batch, turns = [], 0
    for run in project.runs.order_by("pk")[:100]:
        batch.append(run)
        turns += run.turn_count
        if turns >= TURNS_PER_TRANSACTION:
            break
    if batch:
        _delete_rows(batch)
    else:
        Project.objects.filter(pk=project.pk).delete()
    return not batch


def _delete_rows(runs: list[Run]) -> None:
    rows = Run.objects.filter(pk__in=[run.pk for run in runs])
    # The lock keeps a live run from growing between the index and the rows.
    for run in rows.select_for_update():
        turns = stored_turns(run)
        search_index.remove([(row.pk, search_index.words_of_turn(row.turn)) for row in turns])
    rows.delete()


def _forget_in_jobs(run: Run) -> list[str]:
    """Clear what jobs wrote about the run. Returns the uploads of imports that never finished."""
    uploads = []
    stopped = stored_files.unfinished_jobs().exclude(state__in=Job.ACTIVE)
    for job in stopped.filter(project=run.project):
        if its_uploads := stored_files.uploads_of(job):
            uploads += its_uploads
            job.delete()
    for job in run.project.jobs.iterator(100):
        if run.pk in _run_ids(job.result):
            job.result["runs"].remove(run.pk)
            for kind in job.result.keys() & set(ABOUT_RUNS):
                job.result[kind] = [note for note in job.result[kind] if note["run"] != run.pk]
            job.save(update_fields=["result"])
        elif run.pk in _run_ids(job.parameters) and (job.error or job.result.get("reason")):
            # A model server's complaint can quote the request.
            job.error = job.error and REASON_REMOVED
            job.result |= {"reason": REASON_REMOVED} if job.result.get("reason") else {}
            job.save(update_fields=["error", "result"])
    return uploads


def _run_ids(values: dict[str, object]) -> list[int]:
    return ids if isinstance(ids := values.get("runs"), list) else []
