"""Agreement for programs."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.agreement.acceptance import acceptance_in
from annotation.agreement.loading import opinions_in
from annotation.agreement.report import DEFAULT_K, against_people, among, anchored_runs
from memory.store.access import get_project
from studio.agreement.scope import AgreementScope
from studio.web.api_base import ApiRequest, ApiView


def _interval() -> serializers.Field:
    return serializers.ListField(
        child=serializers.FloatField(), allow_null=True, help_text="Its low and high end, at 95%."
    )


class AlphaSerializer(serializers.Serializer):
    alpha = serializers.FloatField(allow_null=True)
    count = serializers.IntegerField(help_text="Items that were labelled twice or more.")
    interval = _interval()
    message = serializers.CharField(help_text="Why the alpha or its interval is missing.")


class MatchSerializer(serializers.Serializer):
    share = serializers.FloatField(allow_null=True)
    interval = _interval()
    chance = serializers.FloatField(allow_null=True)


class PivotAgreementSerializer(serializers.Serializer):
    count = serializers.IntegerField(help_text="Runs with two or more verdicts.")
    k = serializers.IntegerField()
    exact = MatchSerializer()
    within_k = MatchSerializer()
    message = serializers.CharField()


class AgreementSerializer(serializers.Serializer):
    relevance = AlphaSerializer()
    coverage = AlphaSerializer()
    consistency = AlphaSerializer()
    category = AlphaSerializer()
    pivot = PivotAgreementSerializer()


class StandingSerializer(serializers.Serializer):
    name = serializers.CharField(source="speaker.name")
    origin = serializers.CharField(source="speaker.origin")
    runs = serializers.IntegerField()
    recalls = serializers.IntegerField()
    offset = serializers.FloatField(allow_null=True)
    agreement = AgreementSerializer()


class AcceptanceSerializer(serializers.Serializer):
    model = serializers.CharField()
    drafts, waiting, unchanged, edited, moved, rejected, passed_over = (
        serializers.IntegerField() for _ in range(7)
    )
    share = serializers.FloatField(allow_null=True, help_text="Unchanged or edited, of decisions.")
    interval = _interval()


class ProjectAgreementSerializer(AgreementSerializer):
    against_people = StandingSerializer(
        many=True, help_text="Each person, model and imported source against the other people."
    )
    acceptance = AcceptanceSerializer(many=True, help_text="What people made of drafts.")
    among_imports = AgreementSerializer()
    anchored_runs = serializers.IntegerField(help_text="Runs where people accepted one suggestion.")
    hidden_items = serializers.IntegerField(help_text="Left out, since you owe them a review.")


class AgreementView(ApiView):
    serializer_class = ProjectAgreementSerializer

    @extend_schema(
        parameters=[
            OpenApiParameter("k", int, description="Turns apart that count.", default=DEFAULT_K),
            OpenApiParameter("queue", int, description="Only this queue's reviews."),
        ]
    )
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """How far people agree: Krippendorff's alpha for ratings and categories, and pivots by
        run. It takes the filters of a list of runs."""
        project = get_project(request.user, project_name)
        scope = AgreementScope(request.user, project, request.GET)
        opinions = opinions_in(project, scope.labels)
        report = among(opinions, "person", scope.k)._asdict() | {
            "against_people": [against_people(opinions, s, scope.k) for s in opinions.speakers],
            "acceptance": acceptance_in(scope.labels_on_the_runs, opinions),
            "among_imports": among(opinions, "import", scope.k),
            "anchored_runs": anchored_runs(opinions),
            "hidden_items": scope.listing.filter.hidden_count(),
        }
        return Response(ProjectAgreementSerializer(report).data)
