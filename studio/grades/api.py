"""A run's grade, a project's commonest reasons, and its grading."""

import math

from drf_spectacular.utils import extend_schema
from msgspec.structs import asdict, replace
from rest_framework import serializers
from rest_framework.response import Response

from annotation.selection.filters import RunFilter
from memory.grades.grade import REASON_KINDS
from memory.grades.settings import PassMark
from memory.store.access import get_project, get_run
from memory.store.grades import count_reasons, grade_of
from memory.store.models import Role
from studio.grades.saving import change_grading
from studio.web.api_base import ApiRequest, ApiView, validated


class DifferenceSerializer(serializers.Serializer):
    argument = serializers.CharField(source="name")
    actual = serializers.JSONField(allow_null=True)
    expected = serializers.JSONField(allow_null=True)


class ExpectedCallSerializer(serializers.Serializer):
    name = serializers.CharField()
    arguments = serializers.JSONField()


class ReasonSerializer(serializers.Serializer):
    kind = serializers.CharField(help_text=f"One of {', '.join(REASON_KINDS)}.")
    subject = serializers.CharField()
    turn = serializers.IntegerField(allow_null=True)
    summary = serializers.CharField()
    cites = serializers.ListField(child=serializers.IntegerField())
    detail = serializers.CharField()
    differences = DifferenceSerializer(many=True)
    expected_call = ExpectedCallSerializer(allow_null=True)


class ScoreChangeSerializer(serializers.Serializer):
    name = serializers.CharField()
    before = serializers.JSONField()
    after = serializers.JSONField()
    by = serializers.CharField(source="source")
    at = serializers.DateTimeField(allow_null=True)


class GradeSerializer(serializers.Serializer):
    outcome = serializers.CharField()
    invalid = serializers.CharField(help_text="Why the grader gave no real verdict, or empty.")
    scores = serializers.DictField()
    score_changes = ScoreChangeSerializer(many=True)
    reasons = ReasonSerializer(many=True)
    submission = serializers.CharField(help_text="The final patch, or else the final answer.")


class ReasonCountSerializer(serializers.Serializer):
    reason = serializers.CharField(source="group", help_text="A value for the `reason` filter.")
    title = serializers.CharField()
    runs = serializers.IntegerField()


class PassMarkSerializer(serializers.Serializer):
    score = serializers.CharField(max_length=200)
    mark = serializers.FloatField()
    at_most = serializers.BooleanField(default=False)
    overrules = serializers.BooleanField(default=False)

    def validate_mark(self, mark: float) -> float:
        if not math.isfinite(mark):
            raise serializers.ValidationError("Give a number.")
        return mark


class GradingSerializer(serializers.Serializer):
    pass_marks = PassMarkSerializer(many=True, required=False)
    tools = serializers.DictField(
        child=serializers.BooleanField(), required=False, help_text="Whether each changes things."
    )


class GradeDetail(ApiView):
    serializer_class = GradeSerializer

    def get(self, request: ApiRequest, run_id: int) -> Response:
        """The run's scores and outcome, and the reasons for it, the most telling first."""
        run = get_run(request.user, run_id)
        grade = asdict(grade_of(run)) | {"score_changes": run.details.values.score_changes}
        return Response(GradeSerializer(grade).data)


class ReasonCountList(ApiView):
    serializer_class = ReasonCountSerializer

    @extend_schema(responses=ReasonCountSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """How runs fail, the commonest way first. Takes the filters of the list of runs."""
        project = get_project(request.user, project_name)
        return self.all_of(count_reasons(RunFilter(request.user, request.GET, project).qs))


class GradingDetail(ApiView):
    serializer_class = GradingSerializer

    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The project's pass marks, and its word on which tools change things."""
        return Response(GradingSerializer(get_project(request.user, project_name).grading).data)

    def patch(self, request: ApiRequest, project_name: str) -> Response:
        """Replace either. Outcomes follow at once, except those that a person has corrected."""
        project = get_project(request.user, project_name, Role.REVIEWER)
        sent = dict(validated(GradingSerializer, request.data))
        if "pass_marks" in sent:
            sent["pass_marks"] = tuple(PassMark(**rule) for rule in sent["pass_marks"])
        change_grading(request.user, project, replace(project.grading, **sent))
        return Response(GradingSerializer(project.grading).data)
