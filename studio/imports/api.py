"""Importing runs and outcomes, and downloading runs, from a program."""

from django.core.files import File
from django.http import HttpResponseBase
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response

from memory.errors import Refused
from memory.files import limits
from memory.files.archives import ZIP_MAGIC
from memory.files.parquet import PARQUET_MAGIC
from memory.files.sources import PACKED
from memory.grades import outcome_table
from memory.store.access import get_project, get_run
from memory.store.models import Role
from memory.store.outcome_import import set_outcomes
from studio.api.runs import RunList
from studio.imports import downloads
from studio.imports.bodies import AnyAccept, body_of, read_at_most, spooled
from studio.imports.enqueue import UNNAMED, upload_job
from studio.imports.report import headline
from studio.jobs.api import JobSerializer
from studio.jobs.models import Job
from studio.jobs.queue import start
from studio.jobs.running import run_here
from studio.web.api_base import ApiRequest, ApiView

ANSWERED_AT_ONCE = 8 * limits.MEGABYTE
SHAPE = OpenApiParameter("as", enum=downloads.SHAPES, default="cuebook")


class NoteSerializer(serializers.Serializer):
    file = serializers.CharField()
    line = serializers.IntegerField(allow_null=True, required=False)
    reason = serializers.CharField()


class ImportSerializer(serializers.Serializer):
    imported = serializers.IntegerField()
    extended = serializers.IntegerField(help_text="Stored runs that the file continues.")
    duplicates = serializers.IntegerField()
    runs = serializers.ListField(child=serializers.IntegerField(), help_text="Duplicates included.")
    batches = serializers.ListField(child=serializers.CharField())
    corrected = NoteSerializer(many=True, help_text="Grades and labels that the file changed.")
    overruled = NoteSerializer(many=True, help_text="Those where a person's correction stands.")
    reread = NoteSerializer(many=True, help_text="Stored runs that took a new reading.")
    outdated = NoteSerializer(many=True, help_text="Those that were left with an earlier one.")
    rejected = NoteSerializer(many=True)
    repaired = NoteSerializer(many=True)
    skipped = NoteSerializer(many=True)


class OutcomesSerializer(serializers.Serializer):
    changed = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    rejected = NoteSerializer(many=True)


class RunListAndImport(RunList):
    parser_classes = [MultiPartParser]

    @extend_schema(
        parameters=[
            OpenApiParameter("project", required=True),
            OpenApiParameter("name", description="The file's name, for the report."),
            OpenApiParameter("batch", description="By default, one named after the file."),
            OpenApiParameter("replay", bool, default=True),
        ],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={200: ImportSerializer, 201: ImportSerializer, 202: JobSerializer},
    )
    def post(self, request: ApiRequest) -> Response:
        """Import the body, a file in any format that `ingest` reads, and replay its runs.

        Over 8 MB, the answer is 202 with a job. If no run could be read, it is 400.
        """
        if not request.query_params.get("project"):
            raise Refused("Say which project the runs are for, with `?project=`.")
        project = get_project(request.user, request.query_params["project"], Role.REVIEWER)
        replay = request.query_params.get("replay", "").lower() not in ("false", "0")
        batch = request.query_params.get("batch", "")
        files = _files(request)
        job = upload_job(request.user, project, files, replay=replay, batch=batch)
        sizes = [_unpacked_size(file) for _, file in files]
        for _, file in files:
            file.close()
        if sum(sizes) > ANSWERED_AT_ONCE:
            location = {"Location": reverse("api-job", args=[start(job).pk])}
            return Response(JobSerializer(job).data, 202, headers=location)
        job = run_here(job)
        if job.state != Job.State.DONE:
            raise Refused(job.error or "The import was cancelled.")
        if not job.result["runs"]:
            why = [*job.result["rejected"], *job.result["skipped"]][:1]
            detail = " ".join([headline(job.result), *(f"{w['file']}: {w['reason']}" for w in why)])
            return Response({"detail": detail, **job.result}, 400)
        return Response(job.result, 201 if job.result["imported"] else 200)


def _files(request: ApiRequest) -> list[tuple[str, File]]:
    if request.content_type.startswith("multipart/form-data"):
        files = [file for _, several in request.FILES.lists() for file in several]
        if not files:
            raise Refused("The form holds no file.")
        return [(file.name or "", file) for file in files]
    return [(request.query_params.get("name") or UNNAMED, spooled(request))]


def _unpacked_size(file: File) -> int:
    """A guess: logs shrink about tenfold, and only JSON is sure not to be packed."""
    file.seek(0)
    return file.size * (10 if file.read(4).startswith((*PACKED, *ZIP_MAGIC, PARQUET_MAGIC)) else 1)


class OutcomesView(ApiView):
    @extend_schema(request={"text/csv": OpenApiTypes.BINARY}, responses=OutcomesSerializer)
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """Set outcomes from a CSV file with an `outcome` column, and `run_id` or `task_id`."""
        project = get_project(request.user, project_name, Role.REVIEWER)
        content = read_at_most(body_of(request), outcome_table.MAX_BYTES)
        return Response(set_outcomes(project, request.user, "body", content))


class ProjectDownloadView(ApiView):
    content_negotiation_class = AnyAccept

    @extend_schema(parameters=[SHAPE], responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: ApiRequest, project_name: str) -> HttpResponseBase:
        """The project's runs as Cuebook JSON Lines, or a ZIP of ATIF. Takes the list's filters."""
        project = get_project(request.user, project_name)
        return downloads.of_project(request.user, project, request.query_params)


class RunDownloadView(ApiView):
    content_negotiation_class = AnyAccept

    @extend_schema(parameters=[SHAPE], responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: ApiRequest, run_id: int) -> HttpResponseBase:
        """One run as a line of Cuebook JSON Lines, or as ATIF."""
        return downloads.of_run(request.user, get_run(request.user, run_id), request.query_params)
