"""What the commands that spend a model's tokens share: an estimate, a cap, and resuming."""

from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from django.db.models import Sum

from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.store.models import Project
from studio.jobs import queue
from studio.jobs.models import Job
from studio.llm.spending import set_cap
from studio.management import base


class SpendingCommand(base.Command):
    kind: str

    def add_arguments(self, parser: ArgumentParser) -> None:
        number: dict[str, Any] = {"type": base.positive, "metavar": "N"}
        parser.add_argument("--project", required=True, metavar="P", help="the project's name")
        parser.add_argument("--limit", help="do only the first N", **number)
        parser.add_argument(
            "--estimate", action="store_true", help="print a model's cost, and stop"
        )
        parser.add_argument("--max-tokens", help="the cap: stop before spending more", **number)
        parser.add_argument("--resume", help="carry on with job N, which stopped", **number)

    def spend(self, job: Job) -> dict[str, Any]:
        try:
            result = self.finish(job)
        except Refused as refusal:
            raise Refused(f"{refusal} What is done is kept: add --resume {job.pk}.") from refusal
        totals = job.usages.aggregate(sent=Sum("calls", default=0), spent=Sum("tokens", default=0))
        return result | {"job": job.pk} | totals

    def resume(self, project: Project, job_id: int, cap: int | None) -> dict[str, Any]:
        job = project.jobs.filter(pk=min(job_id, 2**62), kind=self.kind, parent=None).first()
        if job is None:
            raise Refused(f"{project.name} has no job {job_id} that this command started.")
        if cap:
            set_cap(job, cap)
        if job.state in (Job.State.FAILED, Job.State.CANCELLED):
            queue.retry(job)
        return self.spend(job)


def estimate_report(expected: CostEstimate) -> base.Report:
    return base.Report(asdict(expected) | {"tokens": expected.tokens}, str(expected))
