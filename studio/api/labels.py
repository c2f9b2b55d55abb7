"""Labels, and the suggestions and findings that lead to them."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.diagnoses.decisions import accept_draft
from annotation.kinds import CRITERIA, KINDS, MAX_TEXT_LENGTH, Pivot, Rating
from annotation.labels.access import labels_for
from annotation.labels.checks import Place, parse_body
from annotation.labels.saving import get_label, place_in, save_label, withdraw_label
from annotation.suggestions.project import suggestions_for
from memory.store.access import get_event, get_run
from memory.store.findings import findings_of
from memory.store.models import Role
from studio.web.api_base import ApiRequest, ApiView, validated


def text(**options: Any) -> serializers.CharField:
    return serializers.CharField(
        allow_blank=True,
        allow_null=True,
        required=False,
        max_length=MAX_TEXT_LENGTH,
        trim_whitespace=False,
        **options,
    )


class AuthorshipSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    origin = serializers.CharField(read_only=True, help_text="`person`, `model` or `import`.")
    credit = serializers.CharField(read_only=True, help_text="The person, model or team.")
    final = serializers.BooleanField(read_only=True, help_text="An adjudicator's decision.")
    from_suggestion = serializers.BooleanField(default=False)
    drafted_by = serializers.CharField(
        read_only=True, help_text="The model whose draft this person accepted or rejected."
    )
    version = serializers.IntegerField(
        required=False,
        min_value=0,
        help_text="The version that you edited, or 0 for a new label. A stale one gives 409.",
    )
    updated_at = serializers.DateTimeField(read_only=True)


class LabelSerializer(AuthorshipSerializer):
    kind = serializers.ChoiceField(list(KINDS))
    turn = serializers.IntegerField(min_value=0, required=False, allow_null=True)
    event = serializers.IntegerField(source="event_id", required=False, allow_null=True)
    other_event = serializers.IntegerField(source="other_event_id", required=False, allow_null=True)
    body = serializers.DictField(default=dict)


class PivotSerializer(AuthorshipSerializer):
    turn = serializers.IntegerField(min_value=0)
    category = text(source="body.category")
    evidence_turn = serializers.IntegerField(
        source="body.evidence_turn", min_value=0, required=False, allow_null=True
    )
    note = text(source="body.note")
    reminder = text(source="body.reminder")


class RatingSerializer(AuthorshipSerializer):
    relevance, coverage, consistency = (
        serializers.IntegerField(source=f"body.{name}", min_value=0, max_value=10)
        for name in CRITERIA
    )
    correction = text(source="body.correction")


class SuggestionSerializer(serializers.Serializer):
    turn = serializers.IntegerField()
    score = serializers.FloatField()
    reason = serializers.CharField()
    evidence = serializers.ListField(child=serializers.IntegerField())
    source = serializers.CharField(help_text="`rules`, `grade` or `model`.")  # type: ignore[assignment]
    confidence = serializers.CharField(help_text="`likely`, `possible` or `guess`.")


class FindingSerializer(serializers.Serializer):
    kind = serializers.CharField()
    turn = serializers.IntegerField()
    text = serializers.CharField()
    evidence = serializers.ListField(child=serializers.IntegerField())


class LabelView(ApiView):
    def save(self, request: ApiRequest, kind: str, sent: dict[str, Any], place: Place) -> Response:
        fields = {name: value for name, value in sent.get("body", {}).items() if value is not None}
        label = save_label(
            request.user,
            parse_body(kind, fields),
            place,
            expected_version=sent.get("version"),
            from_suggestion=sent["from_suggestion"],
        )
        return Response(self.get_serializer(label).data, 201)


class LabelList(LabelView):
    serializer_class = LabelSerializer

    @extend_schema(responses=LabelSerializer(many=True))
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """The run's labels of every kind."""
        return self.page_of(labels_for(request.user).filter(run=get_run(request.user, run_id)))

    @extend_schema(responses={201: LabelSerializer})
    def post(self, request: ApiRequest, run_id: int) -> Response:
        """Save a label of any kind. It replaces your earlier one of that kind in that place."""
        run = get_run(request.user, run_id, Role.REVIEWER)
        sent = validated(LabelSerializer, request.data)
        where = (sent.get(name) for name in ("turn", "event_id", "other_event_id"))
        return self.save(request, sent["kind"], sent, place_in(run, *where))


class LabelDetail(ApiView):
    serializer_class = LabelSerializer

    def delete(self, request: ApiRequest, label_id: int) -> Response:
        """Withdraw one of your labels. Its history is kept."""
        withdraw_label(request.user, get_label(request.user, label_id))
        return Response(status=204)


class AcceptingSerializer(serializers.Serializer):
    version = serializers.IntegerField(required=False, help_text="Of the draft, as you read it.")
    turn = serializers.IntegerField(required=False, min_value=0, help_text="To move it there.")


class DraftAcceptance(ApiView):
    serializer_class = LabelSerializer

    @extend_schema(request=AcceptingSerializer, responses={201: LabelSerializer})
    def post(self, request: ApiRequest, label_id: int) -> Response:
        """Make a model's draft your own label. To reject it, save a label of kind `rejection`."""
        draft = get_label(request.user, label_id)
        label = accept_draft(request.user, draft, **validated(AcceptingSerializer, request.data))
        return Response(self.get_serializer(label).data, 201)


class PivotList(LabelView):
    serializer_class = PivotSerializer

    @extend_schema(responses=PivotSerializer(many=True))
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """The pivots marked on this run."""
        run = get_run(request.user, run_id)
        return self.page_of(labels_for(request.user).filter(run=run, kind=Pivot.kind))

    @extend_schema(responses={201: PivotSerializer})
    def post(self, request: ApiRequest, run_id: int) -> Response:
        """Mark a pivot, or replace the one that you marked at this turn."""
        run = get_run(request.user, run_id, Role.REVIEWER)
        sent = validated(PivotSerializer, request.data)
        return self.save(request, Pivot.kind, sent, Place(run, sent["turn"]))


class RatingList(LabelView):
    serializer_class = RatingSerializer

    @extend_schema(responses=RatingSerializer(many=True))
    def get(self, request: ApiRequest, event_id: int) -> Response:
        """The ratings of this recall."""
        recall = get_event(request.user, event_id)
        return self.page_of(labels_for(request.user).filter(event=recall, kind=Rating.kind))

    @extend_schema(responses={201: RatingSerializer})
    def post(self, request: ApiRequest, event_id: int) -> Response:
        """Rate a recall, or replace your rating of it."""
        recall = get_event(request.user, event_id, Role.REVIEWER)
        sent = validated(RatingSerializer, request.data)
        return self.save(request, Rating.kind, sent, Place.of_event(recall))


class SuggestionList(ApiView):
    serializer_class = SuggestionSerializer

    @extend_schema(responses=SuggestionSerializer(many=True))
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """The likeliest pivots, best first. A model's draft leads, until somebody rejects it."""
        return self.all_of(suggestions_for(request.user, get_run(request.user, run_id)))


class FindingList(ApiView):
    serializer_class = FindingSerializer

    @extend_schema(responses=FindingSerializer(many=True))
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """What was noticed in hindsight, in the order of its turns."""
        return self.all_of(findings_of(get_run(request.user, run_id)))
