"""A project's memory settings, and replaying its runs, from a program."""

from typing import Any

from django.db import transaction
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from msgspec.structs import replace
from rest_framework import serializers
from rest_framework.response import Response

from memory.policies import POLICIES
from memory.settings import RECALL_MODES, REMINDER_MODES, MemorySettings
from memory.store.access import get_project
from memory.store.models import Project, Role
from memory.store.replays import project_settings
from studio.jobs import queue
from studio.jobs.api import JobSerializer
from studio.llm.specs import EXTRACTIVE
from studio.replays import enqueue
from studio.replays.forms import MAX_LIMIT
from studio.web.api_base import ApiRequest, ApiView, validated


class MemorySettingsSerializer(serializers.Serializer):
    policy = serializers.ChoiceField(list(POLICIES), required=False)
    trigger_tokens = serializers.IntegerField(required=False)
    window_tokens = serializers.IntegerField(required=False)
    page_tokens = serializers.IntegerField(required=False)
    tail_tokens = serializers.IntegerField(required=False)
    recall = serializers.ChoiceField(list(RECALL_MODES), required=False)
    reminders = serializers.ChoiceField(list(REMINDER_MODES), required=False)
    tokenizer = serializers.CharField(required=False, allow_blank=True, max_length=100)


class NewReplaysSerializer(MemorySettingsSerializer):
    engine = serializers.CharField(
        default=EXTRACTIVE, max_length=200, help_text="Or a model's name, or `file:NAME`."
    )
    outcome = serializers.ChoiceField(["success", "failure", "unknown"], required=False)
    limit = serializers.IntegerField(required=False, min_value=1, max_value=MAX_LIMIT)
    max_tokens = serializers.IntegerField(required=False, min_value=1, max_value=10**12)


class MemorySettingsDetail(ApiView):
    serializer_class = MemorySettingsSerializer

    def get(self, request: ApiRequest, project_name: str) -> Response:
        """What new replays use, and the gateway if it is set to the project's settings."""
        project = get_project(request.user, project_name)
        return Response(MemorySettingsSerializer(project_settings(project)).data)

    @transaction.atomic
    def patch(self, request: ApiRequest, project_name: str) -> Response:
        """Change any of them. Earlier replays keep their own."""
        allowed = get_project(request.user, project_name, Role.OWNER)
        project = Project.objects.select_for_update(no_key=True).get(pk=allowed.pk)
        settings = _changed(project, validated(MemorySettingsSerializer, request.data))
        enqueue.check_settings(settings)
        project.memory_settings = settings
        project.save(update_fields=["memory_settings"])
        return Response(MemorySettingsSerializer(settings).data)


class NewReplays(ApiView):
    serializer_class = NewReplaysSerializer

    @extend_schema(responses={202: JobSerializer})
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """Start a job that replays the runs. Settings given here hold for these replays alone."""
        user, project = request.user, get_project(request.user, project_name, Role.REVIEWER)
        sent = dict(validated(NewReplaysSerializer, request.data))
        engine, cap = sent.pop("engine"), sent.pop("max_tokens", None)
        runs = enqueue.chosen_runs(user, project, sent.pop("outcome", ""), sent.pop("limit", None))
        job = queue.start(
            enqueue.replay_job(user, project, runs, _changed(project, sent), engine, cap)
        )
        location = {"Location": reverse("api-job", args=[job.pk])}
        return Response(JobSerializer(job).data, 202, headers=location)


def _changed(project: Project, sent: dict[str, Any]) -> MemorySettings:
    return replace(project_settings(project), **sent)
