"""Starting the job that stores findings, reasons and clues for runs that lack current ones."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from annotation.suggestions.refresh import stale
from memory.store.models import Project, Role, Run
from studio.jobs.models import Job
from studio.jobs.queue import create_job, start

KIND = "grades.refresh_project"
TITLE = "Bring findings and reasons up to date"
PAUSE_AFTER_STOP = timedelta(hours=1)


def refresh_job(user: User, project: Project) -> Job:
    """Only the latest is kept, or live runs would fill the list of jobs."""
    project.jobs.filter(kind=KIND).exclude(state__in=Job.ACTIVE).delete()
    return create_job(user, project, KIND, TITLE, {})


def start_refreshes() -> None:
    """For an upgraded home, and for runs that grow or arrive without an import."""
    # A job that is under way, such as an import, mostly refreshes its own runs.
    busy = Job.objects.filter(state__in=Job.ACTIVE).values("project")
    stopped = Job.objects.filter(
        kind=KIND,
        state__in=(Job.State.FAILED, Job.State.CANCELLED),
        finished_at__gt=timezone.now() - PAUSE_AFTER_STOP,
    ).values("project")
    for project in Project.objects.exclude(pk__in=busy).exclude(pk__in=stopped):
        if stale(Run.objects.filter(project=project)).exists():
            owner = project.members.filter(role=Role.OWNER).order_by("pk").first()
            if owner:
                start(refresh_job(owner.user, project))
