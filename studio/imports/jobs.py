"""Importing as a job."""

from pathlib import Path
from typing import Any

from memory.formats import Found, read_path
from memory.progress import Progress
from memory.store.replays import project_settings
from memory.store.saving import Incoming, save_runs
from studio.jobs.models import Job
from studio.jobs.running import Parts
from studio.replays.jobs import replay_parts


def import_paths(job: Job, progress: Progress) -> dict[str, Any] | Parts:
    new = []
    for path in job.parameters["paths"]:
        for found in read_path(Path(path), progress):
            if isinstance(found, Found):
                incoming = Incoming(found.transcript, None, str(found.file), found.line)
                [saved] = save_runs(job.project, [incoming])
                if saved.status != "duplicate":
                    new.append(saved.run.pk)
    result = {"imported": len(new), "runs": new}
    if not job.parameters["replay"]:
        return result
    return replay_parts(new, project_settings(job.project), result)
