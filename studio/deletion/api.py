"""Deleting from a program. Without `?confirm=`, the answer only says what would happen."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from memory.store.access import get_project, get_run
from memory.store.models import Role
from memory.store.projects import slug_of
from studio.api.runs import ProjectSerializer, RunDetail
from studio.deletion import consequences, deleting
from studio.web.api_base import ApiRequest, ApiView


class HoldingDatasetSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    version = serializers.IntegerField()
    name = serializers.CharField()


class DeletionSerializer(serializers.Serializer):
    deleted = serializers.BooleanField()
    detail = serializers.CharField()
    runs = serializers.IntegerField()
    labels = serializers.IntegerField()
    original_files = serializers.IntegerField()
    cached_replies = serializers.IntegerField()
    runs_losing_their_original = serializers.IntegerField()
    datasets = HoldingDatasetSerializer(
        many=True, help_text="A run's stay, and still hold its text. A project's go with it."
    )
    related_runs: serializers.Field = serializers.PrimaryKeyRelatedField(
        many=True,
        read_only=True,
        pk_field=serializers.IntegerField(),
        help_text="Sub-agents and branches, which stay.",
    )
    experiment = serializers.IntegerField(
        source="experiment.pk", allow_null=True, help_text="Its figures will be without the run."
    )
    tree = serializers.IntegerField(
        source="tree.pk", allow_null=True, help_text="It loses its recalls, rewards and rows."
    )
    pivot_tests = serializers.IntegerField(help_text="Their results go. Their branches stay.")


RESPONSES = {200: DeletionSerializer, 409: DeletionSerializer}


class RunDetailAndDeletion(RunDetail):
    @extend_schema(
        parameters=[OpenApiParameter("confirm", description="The run's id again.")],
        responses=RESPONSES,
    )
    def delete(self, request: ApiRequest, run_id: int) -> Response:
        """Delete the run for good. Without `confirm`, 409 says what that would do."""
        run = get_run(request.user, run_id, Role.OWNER)
        found = consequences.of_run(run)
        if request.query_params.get("confirm") != str(run.pk):
            return _question(found, str(run.pk))
        return _answer(found, deleting.delete_run(request.user, run))


class ProjectDetail(ApiView):
    serializer_class = ProjectSerializer

    def get(self, request: ApiRequest, project_name: str) -> Response:
        """One project."""
        return Response(ProjectSerializer(get_project(request.user, project_name)).data)

    @extend_schema(
        parameters=[OpenApiParameter("confirm", description="The project's name again.")],
        responses=RESPONSES,
    )
    def delete(self, request: ApiRequest, project_name: str) -> Response:
        """Delete the project for good. Without `confirm`, 409 says what that would do."""
        project = get_project(request.user, project_name, Role.OWNER)
        found = consequences.of_project(project)
        if slug_of(request.query_params.get("confirm", "")) != project.slug:
            return _question(found, project.slug)
        return _answer(found, deleting.delete_project(request.user, project))


def _question(found: consequences.Consequences, word: str) -> Response:
    detail = f"Nothing was deleted. It cannot be undone: to go ahead, add `?confirm={word}`."
    return Response(
        DeletionSerializer(vars(found) | {"deleted": False, "detail": detail}).data, 409
    )


def _answer(found: consequences.Consequences, warning: str) -> Response:
    detail = f"Deleted. {warning}".strip()
    return Response(DeletionSerializer(vars(found) | {"deleted": True, "detail": detail}).data)
