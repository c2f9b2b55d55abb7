"""Starting pivot tests, and reading them."""

from collections.abc import Iterable
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.pivot_tests.pivots import MarkedPivot, pivots_to_test, tested_pivots
from annotation.selection.filters import RunFilter, filtered_runs
from memory.store.access import get_project, get_run
from memory.store.models import Role
from studio.jobs.api import JobSerializer
from studio.jobs.queue import start
from studio.pivot_tests import jobs
from studio.web.api_base import ApiRequest, ApiView, validated


class PivotTestSerializer(serializers.Serializer):
    run = serializers.IntegerField(source="run_id")
    turn = serializers.IntegerField()
    reminder = serializers.CharField()
    model = serializers.CharField()
    judge = serializers.CharField()
    samples = serializers.IntegerField(source="sample_count", help_text="Each way.")
    right_with = serializers.IntegerField(source="with_reminder.right")
    wrong_with = serializers.IntegerField(source="with_reminder.wrong")
    unscored_with = serializers.IntegerField(source="with_reminder.unscored")
    failed_with = serializers.IntegerField(source="with_reminder.failed")
    right_without = serializers.IntegerField(source="without_reminder.right")
    wrong_without = serializers.IntegerField(source="without_reminder.wrong")
    unscored_without = serializers.IntegerField(source="without_reminder.unscored")
    failed_without = serializers.IntegerField(source="without_reminder.failed")
    helped = serializers.BooleanField()
    varies = serializers.BooleanField(help_text="Without the reminder, it is right and wrong.")
    caveats = serializers.ListField(child=serializers.CharField())


class SampledCallSerializer(serializers.Serializer):
    name = serializers.CharField()
    arguments = serializers.JSONField()


class ActionSampleSerializer(serializers.Serializer):
    reminded = serializers.BooleanField()
    text = serializers.CharField()
    calls = SampledCallSerializer(many=True)
    verdict = serializers.CharField(help_text="right, wrong, unscored or failed.")
    scored_by = serializers.CharField(help_text="correction, grade, pivot, judge, or empty.")
    why = serializers.CharField()


class PivotTestDetailSerializer(PivotTestSerializer):
    actions = ActionSampleSerializer(many=True, source="samples")


class PivotTestRequestSerializer(serializers.Serializer):
    model = serializers.CharField(default="", allow_blank=True, max_length=200)
    judge = serializers.CharField(default=None, allow_blank=True, allow_null=True, max_length=200)
    samples = serializers.IntegerField(default=jobs.SAMPLES)
    temperature = serializers.FloatField(default=jobs.TEMPERATURE)
    runs = serializers.CharField(default="", allow_blank=True, help_text="A filter of runs.")
    run = serializers.IntegerField(default=None, min_value=1, max_value=2**62)
    every_pivot = serializers.BooleanField(default=False, help_text="Also those with no reminder.")
    max_tokens = serializers.IntegerField(default=None, min_value=1, max_value=2**62)


def tests_of(pivots: Iterable[MarkedPivot]) -> list[Any]:
    return [test for pivot in pivots for test in pivot.tests]


class RunPivotTestList(ApiView):
    serializer_class = PivotTestDetailSerializer

    @extend_schema(responses=PivotTestDetailSerializer(many=True))
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """The tests that hold for the run's pivots as they now stand, with every sample."""
        run = get_run(request.user, run_id)
        return self.all_of(
            tests_of(tested_pivots(request.user, run.project.runs.filter(pk=run.pk)))
        )


class PivotTestList(ApiView):
    serializer_class = PivotTestSerializer

    @extend_schema(responses=PivotTestSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The tests that are not stale. Takes the filters of the list of runs."""
        runs = RunFilter(request.user, request.GET, get_project(request.user, project_name)).qs
        return self.all_of(tests_of(tested_pivots(request.user, runs)))

    @extend_schema(request=PivotTestRequestSerializer, responses={202: JobSerializer})
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """Test the pivots that have a reminder, and no test yet that was made this way."""
        user = request.user
        project = get_project(user, project_name, Role.OWNER)
        sent = validated(PivotTestRequestSerializer, request.data)
        judge = sent["model"] if sent["judge"] == "" else sent["judge"]
        choices = jobs.SamplingChoices(sent["model"], sent["samples"], judge, sent["temperature"])
        runs = filtered_runs(user, project, sent["runs"])
        pivots = pivots_to_test(user, runs.filter(pk=sent["run"]) if sent["run"] else runs)
        left = jobs.untested(
            [one for one in pivots if one.reminder or sent["every_pivot"]], choices
        )
        job = start(jobs.sampling_job(user, project, left, choices, sent["max_tokens"]))
        return Response(JobSerializer(job).data, status=202)
