"""Projects, runs and turns."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.selection.filters import RunFilter
from memory.store.access import get_project, get_run, projects_for
from memory.store.models import Project, Role, Run
from memory.store.models.run import OUTCOMES
from memory.store.outcomes import set_outcome
from memory.store.turns import stored_turns
from studio.web.api_base import ApiRequest, ApiView, validated

FILTERS = [
    OpenApiParameter("project", description="A project's name. By default, all of yours."),
    *(OpenApiParameter(name, description=f.label) for name, f in RunFilter.base_filters.items()),
]


class ProjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ["id", "name", "slug", "synthetic"]


class RunSerializer(serializers.ModelSerializer):
    project = serializers.CharField(source="project.slug")
    batches: Any = serializers.SlugRelatedField(slug_field="name", many=True, read_only=True)
    scores = serializers.DictField(help_text="Each score's value, by its name.")

    class Meta:
        model = Run
        fields = [
            *("id", "project", "task_id", "attempt", "benchmark", "task_key", "parent"),
            *("format", "agent", "model", "outcome", "reward", "incomplete", "started_at"),
            *("invalid", "scores", "batches", "cost", "duration"),
            *("turn_count", "tool_call_count", "error_count", "tokens", "opening_tokens"),
        ]


class OutcomeChangeSerializer(serializers.Serializer):
    outcome = serializers.ChoiceField(OUTCOMES)


class ToolCallSerializer(serializers.Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    arguments = serializers.JSONField(help_text="An object, or text that was not one.")


class UsageSerializer(serializers.Serializer):
    prompt_tokens = serializers.IntegerField()
    completion_tokens = serializers.IntegerField()


class MessageSerializer(serializers.Serializer):
    role = serializers.CharField()
    content = serializers.CharField()
    reasoning = serializers.CharField()
    tool_calls = ToolCallSerializer(many=True)
    tool_call_id = serializers.CharField(source="call_id")
    tool_name = serializers.CharField()
    is_error = serializers.BooleanField()
    speaker = serializers.CharField()
    from_harness = serializers.BooleanField()
    unseen = serializers.CharField(help_text="`rewound`, `private` to a simulated user, or empty.")
    timestamp = serializers.DateTimeField(allow_null=True)
    usage = UsageSerializer(allow_null=True)
    source_step = serializers.IntegerField(allow_null=True)


class TurnSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    source_step = serializers.IntegerField(source="turn.source_step", allow_null=True)
    tokens = serializers.IntegerField(help_text="An estimate.")
    messages = MessageSerializer(many=True)


class ProjectList(ApiView):
    serializer_class = ProjectSerializer

    @extend_schema(responses=ProjectSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """The projects that you are a member of."""
        return self.page_of(projects_for(request.user))


class RunList(ApiView):
    serializer_class: Any = RunSerializer

    @extend_schema(parameters=FILTERS, responses=RunSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """Runs, oldest first."""
        name = request.GET.get("project")
        project = get_project(request.user, name) if name else None
        runs = RunFilter(request.user, request.GET, project).qs
        return self.page_of(runs.select_related("project").prefetch_related("batches"))


class RunDetail(ApiView):
    serializer_class = RunSerializer

    def get(self, request: ApiRequest, run_id: int) -> Response:
        """One run."""
        return Response(RunSerializer(get_run(request.user, run_id)).data)

    @extend_schema(request=OutcomeChangeSerializer)
    def patch(self, request: ApiRequest, run_id: int) -> Response:
        """Correct the outcome. The earlier one stays in the run's history."""
        run = get_run(request.user, run_id, Role.REVIEWER)
        outcome = validated(OutcomeChangeSerializer, request.data)["outcome"]
        set_outcome(run, outcome, request.user, "API")
        return Response(RunSerializer(run).data)


class TurnList(ApiView):
    serializer_class = TurnSerializer

    @extend_schema(responses=TurnSerializer(many=True))
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """The run's turns in full, from turn 0, the opening."""
        return self.page_of(stored_turns(get_run(request.user, run_id)))
