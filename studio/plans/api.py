"""Measurements of plan decay, for programs."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from memory.store.access import get_project
from studio.plans.access import measurements_for
from studio.plans.models import PlanMeasurement
from studio.plans.report import report
from studio.web.api_base import ApiRequest, ApiView


class PlanMeasurementSerializer(serializers.ModelSerializer):
    figures = serializers.SerializerMethodField(help_text="As `cuebook plan-decay --json` prints.")

    class Meta:
        model = PlanMeasurement
        fields = ["id", "model", "created_at", "figures"]

    def get_figures(self, measurement: PlanMeasurement) -> dict[str, Any]:
        return report(self.context["request"].user, measurement)


class PlanMeasurements(ApiView):
    serializer_class = PlanMeasurementSerializer

    @extend_schema(responses=PlanMeasurementSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The project's measurements of plan decay."""
        project = get_project(request.user, project_name)
        return self.page_of(measurements_for(request.user).filter(project=project))
