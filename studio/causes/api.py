"""A project's causes, and changing them."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.causes import editing
from annotation.models import CauseSource
from annotation.selection.filters import MAX_NUMBER, RunFilter
from memory.store.access import get_project
from memory.store.models import Project, Role
from studio.causes.summary import CauseSummary
from studio.web.api_base import ApiRequest, ApiView, validated


class BatchShareSerializer(serializers.Serializer):
    name = serializers.CharField()
    runs = serializers.IntegerField()
    share = serializers.FloatField(allow_null=True, help_text="Of the batch's failures.")


class CauseSerializer(serializers.Serializer):
    key = serializers.CharField(help_text="A value for the `cause` filter, as its name is.")
    name = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    named_by = serializers.CharField(source="source", help_text=", ".join(CauseSource.values))
    runs = serializers.ListField(child=serializers.IntegerField())
    share = serializers.FloatField(help_text="Of the failures.")
    tasks = serializers.IntegerField()
    confirmed = serializers.IntegerField(help_text="Runs that a person reviewed or put here.")
    batches = BatchShareSerializer(many=True)


class CauseChangeSerializer(serializers.Serializer):
    action = serializers.ChoiceField(["rename", "merge", "move", "split", "dissolve", "regroup"])
    cause = serializers.CharField(default="", help_text="A key or a name, as `into` is.")
    into = serializers.CharField(default="", help_text="For `merge` and `move`.")
    name = serializers.CharField(default="", help_text="For `rename` and `split`.")
    description = serializers.CharField(required=False, allow_blank=True)
    runs = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_NUMBER),
        default=list,
        help_text="For `move` and `split`.",
    )


class CauseList(ApiView):
    serializer_class = CauseSerializer

    @extend_schema(responses=CauseSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The causes, largest first. Each failure is in one. It takes the filters of `runs/`."""
        return self._causes(request, get_project(request.user, project_name))

    @extend_schema(request=CauseChangeSerializer, responses=CauseSerializer(many=True))
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """Make one change, and get the causes as they then are."""
        project = get_project(request.user, project_name, Role.REVIEWER)
        asked, by = validated(CauseChangeSerializer, request.data), (request.user, project)
        match asked["action"]:
            case "rename":
                editing.rename(*by, asked["cause"], asked["name"], asked.get("description"))
            case "merge":
                editing.merge(*by, asked["cause"], asked["into"])
            case "move":
                editing.move(*by, asked["runs"], asked["into"])
            case "split":
                editing.split(*by, asked["runs"], asked["name"])
            case "dissolve":
                editing.dissolve(*by, asked["cause"])
            case "regroup":
                editing.regroup(*by)
        return self._causes(request, project)

    def _causes(self, request: ApiRequest, project: Project) -> Response:
        summary = CauseSummary(
            request.user, project, RunFilter(request.user, request.GET, project).qs
        )
        return self.all_of([summary.figures(cause, summary.batches) for cause in summary.causes])
