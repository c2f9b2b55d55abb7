"""Batches, and the comparison of two."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from memory.errors import Refused
from memory.store.access import get_project
from memory.store.batches import get_batch, with_counts
from studio.batches.comparison import BatchComparison
from studio.web.api_base import ApiRequest, ApiView


class BatchSerializer(serializers.Serializer):
    name = serializers.CharField()
    created_at = serializers.DateTimeField()
    run_count = serializers.IntegerField()
    passed = serializers.IntegerField()
    failed = serializers.IntegerField()
    invalid = serializers.IntegerField()
    cost = serializers.FloatField(allow_null=True, help_text="Of the runs whose logs give one.")


class BatchTotalsSerializer(serializers.Serializer):
    name = serializers.CharField()
    rate = serializers.FloatField(allow_null=True, help_text="The mean of the tasks' pass rates.")
    runs = serializers.IntegerField(help_text="Graded runs at the paired tasks.")
    invalid = serializers.IntegerField(help_text="At any task. They count in no other figure.")
    cost = serializers.FloatField(allow_null=True, help_text="Dollars per run.")
    duration = serializers.FloatField(allow_null=True, help_text="Seconds per run.")


class ReasonShiftSerializer(serializers.Serializer):
    reason = serializers.CharField(source="group", help_text="A value for the `reason` filter.")
    title = serializers.CharField()
    a = serializers.IntegerField(source="in_a", help_text="Failed runs that have it.")
    b = serializers.IntegerField(source="in_b")


class BatchComparisonSerializer(serializers.Serializer):
    tasks = serializers.IntegerField(help_text="Those with a graded attempt in both batches.")
    better = serializers.ListField(child=serializers.CharField(), help_text="Task ids.")
    worse = serializers.ListField(child=serializers.CharField())
    difference = serializers.FloatField(allow_null=True, help_text="b's pass rate less a's.")
    interval = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    a = BatchTotalsSerializer()
    b = BatchTotalsSerializer()
    reasons = ReasonShiftSerializer(many=True)


class BatchList(ApiView):
    serializer_class = BatchSerializer

    @extend_schema(responses=BatchSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The project's batches, oldest first."""
        return self.page_of(with_counts(get_project(request.user, project_name).batches.all()))


class BatchComparisonView(ApiView):
    @extend_schema(
        parameters=[OpenApiParameter(name, required=True) for name in "ab"],
        responses=BatchComparisonSerializer,
    )
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """How batch `b` differs from batch `a`, paired by task, with a 95% interval."""
        project = get_project(request.user, project_name)
        if not (request.GET.get("a") and request.GET.get("b")):
            raise Refused("Name the two batches to compare, with `?a=` and `&b=`.")
        found = BatchComparison(*(get_batch(project, request.GET[name]) for name in "ab"))
        a, b = (
            totals._asdict() | {"name": side.batch.name, "invalid": side.invalid}
            for side, totals in zip((found.a, found.b), found.totals, strict=True)
        )
        fields = {
            "tasks": len(found.paired),
            "better": found.task_ids(found.better),
            "worse": found.task_ids(found.worse),
            "difference": found.difference,
            "interval": found.interval,
            "a": a,
            "b": b,
            "reasons": found.reason_shifts(),
        }
        return Response(BatchComparisonSerializer(fields).data)
