"""An experiment's figures, for a program."""

from rest_framework import serializers
from rest_framework.response import Response

from studio.experiments.access import get_experiment, summary_of
from studio.web.api_base import ApiRequest, ApiView


class ExperimentSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    title = serializers.CharField()
    caveat = serializers.CharField(allow_blank=True)
    planned = serializers.IntegerField()
    finished = serializers.IntegerField()
    deleted = serializers.IntegerField(help_text="Of the finished, those that lost a run since.")
    design = serializers.DictField()
    arms = serializers.ListField(child=serializers.DictField())
    varies = serializers.BooleanField(required=False, help_text="For a branch test.")
    difference = serializers.FloatField(required=False, help_text="For a branch test.")
    p = serializers.FloatField(required=False, help_text="For a branch test.")


class ExperimentView(ApiView):
    serializer_class = ExperimentSerializer

    def get(self, request: ApiRequest, experiment_id: int) -> Response:
        """An experiment's design and its figures so far, as `cuebook experiment --json` gives."""
        summary = summary_of(get_experiment(request.user, experiment_id))
        return Response({name: value for name, value in summary.items() if value is not None})
