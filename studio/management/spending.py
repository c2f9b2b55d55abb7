"""What the commands that call a model share: an estimate, a cap, resuming and request files."""

import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Sum

from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.store.access import get_project
from memory.store.models import Project
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.jobs import queue
from studio.jobs.models import Job
from studio.llm.outbox import request_lines
from studio.llm.reply_files import Receipt, take_replies
from studio.llm.specs import file_model, model_spec
from studio.llm.spending import set_cap
from studio.management import base

NOT_CHOICES = {
    *base.DJANGO_OPTIONS,
    *("json", "stdout", "stderr", "skip_checks", "project"),
    *("requests", "replies", "resume", "estimate", "max_tokens", "token_cap"),
}


class RequestFiles:
    """One round of `--replies` and `--requests`. It is false when neither was given."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.requests: Path | None = options["requests"]
        self.replies: list[Path] = options["replies"] or []
        self.receipt: Receipt | None = None
        given = {name: value for name, value in options.items() if name not in NOT_CHOICES}
        self._choices = {name: str(value) for name, value in given.items() if value}
        if self.requests and self.requests.resolve() in map(Path.resolve, self.replies):
            raise Refused("The requests would overwrite the replies. Give them another file.")

    def __bool__(self) -> bool:
        return bool(self.requests or self.replies)

    @staticmethod
    def add_arguments(parser: ArgumentParser) -> None:
        add = parser.add_argument_group("request files, in place of a server").add_argument
        file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
        add("--requests", help="write the calls here, in OpenAI's Batch format", **file)
        add("--replies", action="append", help="take these replies first; may be repeated", **file)

    def take(self, project: Project, kind: str) -> Job | None:
        """Take the replies. Returns the job that they answer, unless it was started otherwise."""
        if not self.replies:
            return None
        try:
            with ExitStack() as stack:
                files = [stack.enter_context(path.open("rb")) for path in self.replies]
                self.receipt = take_replies(project, files)
        except OSError as error:
            raise Refused(f"{error.filename} cannot be read: {error.strerror}.") from error
        jobs = project.jobs.filter(kind=kind, parent=None).order_by("-pk")
        answered = jobs.filter(pk__in=self.receipt.jobs)
        unfinished = answered.exclude(state=Job.State.DONE)
        for job in (*unfinished, *jobs.filter(state=Job.State.PAUSED), *answered):
            if self._choices.items() <= job.parameters.get("command", {}).items():
                self.receipt.missing = job.model_requests.filter(waiting=True).count()
                return job
        return None

    def adopt(self, job: Job) -> None:
        """A new job takes the place of one that was started the same way and still waits."""
        if self:
            for paused in job.project.jobs.filter(kind=job.kind, state=Job.State.PAUSED):
                if paused.parameters.get("command") == self._choices:
                    queue.cancel(paused)
            job.parameters["command"] = self._choices
            job.save(update_fields=["parameters"])

    def check(self, job: Job) -> None:
        if self and "command" not in job.parameters and not job.model_requests.exists():
            raise Refused(f"“{job.title}” calls a server. Leave out --requests and --replies.")

    def finish(self, job: Job | None, report: base.Report) -> base.Report:
        """Write the requests, and tell of this round in the report."""
        result = Job.objects.get(pk=job.pk).result if job else {}
        pending = result.get("pending", 0)
        data, lines = {**report.data, "pending": pending}, [report.text]
        if self.receipt:
            data["replies"] = self.receipt.counts
            lines.insert(0, str(self.receipt))
        if again := result.get("asked_again"):
            data |= {name: result[name] for name in ("asked_again", "asked_again_because")}
            lines.append(f"Of no use, and asked again: {again:,}. {result['asked_again_because']}")
        waiting = counted(pending, "request")
        if self.requests:
            self._write(self.requests, job)
        if pending and self.requests:
            lines.append(f"Wrote {waiting} to {self.requests}. Give the replies with --replies.")
        elif pending:
            lines.append(f"Still to be answered: {waiting}. Add --requests FILE to write them.")
        elif self:
            lines.append("No request is pending.")
        return base.Report(data, "\n".join(filter(None, lines)), report.ok)

    def _write(self, path: Path, job: Job | None) -> None:
        try:
            with path.open("wb") as file:
                file.writelines(request_lines(job) if job else ())
        except OSError as error:
            raise Refused(f"{path} cannot be written: {error.strerror}.") from error


class SpendingCommand(base.Command):
    """Subclasses give `kind`, `estimate`, `create_job` and `report`."""

    kind: str

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        raise NotImplementedError

    def create_job(self, options: dict[str, Any]) -> Job | None:
        """None when there is nothing left to do. The cap is set afterwards."""
        raise NotImplementedError

    def report(self, result: dict[str, Any]) -> base.Report:
        """From the job's result, with `job`, `sent` and `spent`. Without a job it is empty."""
        raise NotImplementedError

    def add_arguments(self, parser: ArgumentParser) -> None:
        number: dict[str, Any] = {"type": base.positive, "metavar": "N"}
        parser.add_argument("--project", required=True, metavar="P", help="the project's name")
        parser.add_argument("--limit", help="do only the first N", **number)
        parser.add_argument(
            "--estimate", action="store_true", help="print a model's cost, and stop"
        )
        parser.add_argument("--max-tokens", help="the cap: stop before spending more", **number)
        parser.add_argument("--resume", help="carry on with job N, which stopped", **number)
        RequestFiles.add_arguments(parser)

    def model(self, name: str | None) -> str:
        """The name for a job's parameters, from the one that was given, if any."""
        if self.files:
            return file_model(self.project, name or "")
        model_spec(name or "")
        return name or ""

    def run(self, **options: Any) -> base.Report:
        self.user, self.files = local_owner(), RequestFiles(options)
        self.project = get_project(self.user, options["project"])
        if options["estimate"]:
            return self.estimate_report(self.estimate(options))
        job = self.files.take(self.project, self.kind)
        if options["resume"]:
            job = self._stopped_job(options["resume"])
        with transaction.atomic():
            if is_new := job is None:
                job = self.create_job(options)
            if job is None:
                return self.files.finish(None, self.report({}))
            if options["max_tokens"]:
                set_cap(job, options["max_tokens"])
            if is_new:
                self.files.adopt(job)
            elif self.files:
                queue.reopen(job)
            elif job.state in Job.STOPPED:
                queue.retry(job)
        if is_new and self.calls_model(options):
            print(self.estimate(options), file=sys.stderr)
        return self.files.finish(job, self.report(self._spend(job)))

    def calls_model(self, options: dict[str, Any]) -> bool:
        return True

    def estimate_report(self, expected: CostEstimate) -> base.Report:
        return base.Report(asdict(expected) | {"tokens": expected.tokens}, str(expected))

    def _stopped_job(self, job_id: int) -> Job:
        job = self.project.jobs.filter(pk=min(job_id, 2**62), kind=self.kind, parent=None).first()
        if job is None:
            raise Refused(f"{self.project.name} has no job {job_id} that this command started.")
        self.files.check(job)
        return job

    def _spend(self, job: Job) -> dict[str, Any]:
        try:
            result = self.finish(job)
        except Refused as refusal:
            receipt = f"{self.files.receipt} " if self.files.receipt else ""
            raise Refused(
                f"{receipt}{refusal} What is done is kept: add --resume {job.pk}."
            ) from refusal
        totals = job.usages.aggregate(sent=Sum("calls", default=0), spent=Sum("tokens", default=0))
        return result | {"job": job.pk} | totals
