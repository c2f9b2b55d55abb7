"""Creating import jobs."""

from collections.abc import Sequence
from pathlib import Path

from django.contrib.auth.models import User

from memory.store.models import Project
from studio.jobs.models import Job
from studio.jobs.queue import create_job


def import_job(user: User, project: Project, paths: Sequence[Path], *, replay: bool = True) -> Job:
    """A job that imports files and folders on this machine."""
    parameters = {"paths": [str(path) for path in paths], "replay": replay}
    title = f"Import {', '.join(path.name for path in paths)}"
    return create_job(user, project, "imports.import_paths", title, parameters)
