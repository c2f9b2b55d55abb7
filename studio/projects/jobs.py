"""Loading the demo as a job."""

from memory.progress import Progress
from memory.store.batches import add_to_batch
from memory.store.matching import Incoming
from memory.store.replays import keep_project_settings
from memory.store.saving import save_runs
from studio import demo
from studio.demo.review import add_review
from studio.jobs.models import Job
from studio.jobs.running import Parts
from studio.replays.jobs import replay_parts


def load_demo(job: Job, progress: Progress) -> Parts:
    saved = save_runs(job.project, [Incoming(transcript) for transcript in demo.transcripts()])
    runs = [one.run for one in saved]
    for model in demo.MODELS:
        add_to_batch(job.project, model, [run.pk for run in runs if run.model == model])
    add_review(job.user, job.project, runs)
    run_ids = [run.pk for run in runs]
    return replay_parts(run_ids, keep_project_settings(job.project), {"imported": len(run_ids)})
