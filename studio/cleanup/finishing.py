"""Removing files and traces after the rows, also for a deletion that was killed in between."""

from datetime import timedelta

from django.core.files.storage import default_storage
from django.utils import timezone

from memory.store.models import Project
from studio.cleanup.models import PendingDeletion
from studio.cleanup.scrubbing import scrub_database
from studio.jobs import stored_files

ABANDONED_AFTER = timedelta(hours=1)
"""A file is stored a moment before the row that names it, so a new one is given time."""


def finish_deletions() -> str:
    """Returns a warning if traces may be left in the database file."""
    pending = list(PendingDeletion.objects.all())
    for deletion in pending:
        if project := Project.objects.filter(pk=deletion.project_id).first():
            _remove_unused_files(project, deletion.files)
        else:
            stored_files.remove_folder(stored_files.project_folder(deletion.project_id))
    warning = scrub_database() if any(each.rewrites_database for each in pending) else ""
    if pending:
        PendingDeletion.objects.filter(pk__in=[deletion.pk for deletion in pending]).delete()
    return warning


def _remove_unused_files(project: Project, deleted: list[str]) -> None:
    """The deleted files, and whatever a killed worker or server left behind."""
    in_use = stored_files.files_in_use(project)
    for name in list(stored_files.files_under(stored_files.project_folder(project.pk))):
        if name not in in_use and (any(part in name for part in deleted) or _is_abandoned(name)):
            default_storage.delete(name)


def _is_abandoned(name: str) -> bool:
    try:
        return default_storage.get_modified_time(name) < timezone.now() - ABANDONED_AFTER
    except FileNotFoundError:
        return False
