"""Building and fetching datasets from a program."""

from typing import Any

import msgspec
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.datasets.recipe import Recipe, read_recipe
from memory.store.access import get_project
from studio.datasets.access import datasets_for, get_dataset
from studio.datasets.downloads import download
from studio.datasets.jobs import export_job
from studio.datasets.models import Dataset
from studio.datasets.preview import preview
from studio.jobs.api import JobSerializer
from studio.jobs.queue import start
from studio.web.api_base import ApiRequest, ApiView

RECIPE = {"application/json": msgspec.json.schema(Recipe)["$defs"]["Recipe"]}


class DatasetSerializer(serializers.ModelSerializer):
    project = serializers.CharField(source="project.slug")
    created_by = serializers.CharField(source="created_by.username")
    manifest = serializers.SerializerMethodField()

    class Meta:
        model = Dataset
        fields = ["id", "project", "version", "kind", "created_by", "created_at", "manifest"]

    def get_manifest(self, dataset: Dataset) -> dict[str, Any]:
        return msgspec.to_builtins(dataset.manifest)


class PreviewSerializer(serializers.Serializer):
    complete = serializers.BooleanField(help_text="False if only some runs were read in the time.")
    manifest = serializers.DictField()
    samples = serializers.ListField(child=serializers.DictField())


class DatasetsView(ApiView):
    serializer_class = DatasetSerializer

    @extend_schema(responses=DatasetSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The project's dataset versions."""
        return self.page_of(datasets_for(request.user, get_project(request.user, project_name)))

    @extend_schema(request=RECIPE, responses={202: JobSerializer})
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """Build a version. The job's result gives its id as `dataset`."""
        project = get_project(request.user, project_name)
        job = start(export_job(request.user, project, read_recipe(request.data)))
        return Response(JobSerializer(job).data, status=202)


class PreviewView(ApiView):
    serializer_class = PreviewSerializer

    @extend_schema(request=RECIPE)
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """The counts and a few rows that a recipe would give. Nothing is stored."""
        project = get_project(request.user, project_name)
        found = preview(request.user, project, read_recipe(request.data))
        manifest, rows = msgspec.to_builtins(found.manifest), [s.row for s in found.samples]
        return Response({"complete": found.complete, "manifest": manifest, "samples": rows})


class DatasetView(ApiView):
    serializer_class = DatasetSerializer

    def get(self, request: ApiRequest, dataset_id: int) -> Response:
        """One version, with its manifest."""
        return Response(DatasetSerializer(get_dataset(request.user, dataset_id)).data)


class DownloadView(ApiView):
    serializer_class = DatasetSerializer

    @extend_schema(
        parameters=[OpenApiParameter("file", str, description="One file, such as train.jsonl.")],
        responses={
            (200, "application/zip"): OpenApiTypes.BINARY,
            (200, "application/octet-stream"): OpenApiTypes.BINARY,
        },
    )
    def get(self, request: ApiRequest, dataset_id: int) -> HttpResponseBase:
        """The version as a zip archive, or one of its files."""
        return download(get_dataset(request.user, dataset_id), request.GET.get("file", ""))
