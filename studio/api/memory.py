"""A run's memory: its events, its context at a turn, and recalls on request."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.labels.plans import with_marked_plan
from memory.events import Failure
from memory.policies import POLICIES
from memory.policies.recorded import RECORDED
from memory.replays.lens import look
from memory.settings import for_budget
from memory.store.access import get_run
from memory.store.asking import ask_recall
from memory.store.context import recorded_lens
from memory.store.models import Role
from memory.store.replays import chosen_replay, project_settings, shown_events
from memory.store.turns import load_turns
from studio.api.runs import MessageSerializer
from studio.llm.specs import engine_named
from studio.web.api_base import ApiRequest, ApiView, validated
from studio.web.requests import optional_number

LISTS = {
    "page": "pages",
    "recall": "recalls",
    "intervention": "interventions",
    "compaction": "compactions",
    "blocker": "blockers",
    "failure": "failures",
}


def numbers(source: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.IntegerField(), source=source)


class EventSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    turn = serializers.IntegerField(help_text="The event stands before this turn.")
    origin = serializers.CharField(help_text="`recorded`, `replayed` or `asked`.")
    engine = serializers.CharField()
    cites = numbers("event.cites")


class CaveatSerializer(serializers.Serializer):
    kind = serializers.CharField()
    text = serializers.CharField()


class PageSerializer(EventSerializer):
    number = serializers.IntegerField(source="event.number")
    first_turn = serializers.IntegerField(source="event.first_turn")
    last_turn = serializers.IntegerField(source="event.last_turn")
    tokens = serializers.IntegerField(source="event.tokens")
    cue = serializers.CharField(source="event.cue")


class RecallSerializer(EventSerializer):
    intent = serializers.CharField(source="event.intent")
    generated = serializers.BooleanField(source="event.generated")
    pages = numbers("event.pages")
    text = serializers.CharField(source="event.text")
    caveats = CaveatSerializer(source="event.caveats", many=True)


class InterventionSerializer(EventSerializer):
    text = serializers.CharField(source="event.text", allow_null=True, help_text="Null is silence.")
    forgetting = serializers.CharField(source="event.forgetting", allow_null=True)
    held_back = serializers.CharField(
        source="event.held_back", help_text="The reply that a live reminder stopped, or empty."
    )


class CompactionSerializer(EventSerializer):
    first_turn = serializers.IntegerField(source="event.first_turn")
    last_turn = serializers.IntegerField(source="event.last_turn")
    summary = serializers.CharField(source="event.summary")
    known = serializers.BooleanField(
        source="event.known", help_text="False if the log does not tell which of the turns went."
    )


class BlockerSerializer(EventSerializer):
    caveats = CaveatSerializer(source="event.caveats", many=True)


class FailureSerializer(EventSerializer):
    stage = serializers.CharField(source="event.stage")
    reason = serializers.CharField(source="event.reason")


class ReplaySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    origin = serializers.CharField()
    engine = serializers.CharField()
    complete = serializers.BooleanField(help_text="False after an outage, or if every call failed.")
    policy = serializers.CharField()
    trigger_tokens = serializers.IntegerField(source="settings.trigger_tokens")
    page_tokens = serializers.IntegerField(source="settings.page_tokens")
    window_tokens = serializers.IntegerField(source="settings.window_tokens")


class MemorySerializer(serializers.Serializer):
    replay = ReplaySerializer(allow_null=True)
    replays = ReplaySerializer(many=True)
    pages = PageSerializer(many=True)
    recalls = RecallSerializer(many=True)
    interventions = InterventionSerializer(many=True)
    compactions = CompactionSerializer(many=True)
    blockers = BlockerSerializer(many=True)
    failures = FailureSerializer(many=True)


class ContextQuerySerializer(serializers.Serializer):
    turn = serializers.IntegerField(min_value=0)
    policy = serializers.ChoiceField([RECORDED, *POLICIES], default="sam")
    tokens = serializers.IntegerField(required=False, help_text="By default, the project's window.")


class ContextSerializer(serializers.Serializer):
    messages = MessageSerializer(many=True)
    tokens = serializers.IntegerField(help_text="An estimate for all that follows turn 0.")
    fates = serializers.ListField(child=serializers.CharField(), help_text="By earlier turn.")
    known = serializers.BooleanField(
        help_text="False after a compaction of unknown extent: the agent had less than this."
    )


class QuestionSerializer(serializers.Serializer):
    turn = serializers.IntegerField(min_value=0)
    intent = serializers.CharField()
    engine = serializers.CharField(default="extractive", help_text="Or a configured model's name.")


class MemoryView(ApiView):
    serializer_class = MemorySerializer

    @extend_schema(
        parameters=[
            OpenApiParameter("replay", int, description="Default: the newest complete one.")
        ]
    )
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """The events of a replay, with those that the agent really had."""
        run = get_run(request.user, run_id)
        replay = chosen_replay(run, optional_number(request.GET, "replay"))
        events = list(shown_events(run, replay).filter(kind__in=LISTS))
        memory = {name: [e for e in events if e.kind == kind] for kind, name in LISTS.items()}
        replays = {"replay": replay, "replays": run.replays.order_by("pk")}
        return Response(MemorySerializer(memory | replays).data)


class ContextView(ApiView):
    serializer_class = ContextSerializer

    @extend_schema(parameters=[ContextQuerySerializer])
    def get(self, request: ApiRequest, run_id: int) -> Response:
        """What the agent really saw before a turn, under `recorded`. Under any other policy, what
        it would see if all after turn 0 had to fit in `tokens`."""
        run = get_run(request.user, run_id)
        query = validated(ContextQuerySerializer, request.GET)
        if query["policy"] == RECORDED:
            return Response(ContextSerializer(recorded_lens(run, query["turn"])).data)
        tokens = (
            query["tokens"] if "tokens" in query else project_settings(run.project).window_tokens
        )
        settings = with_marked_plan(request.user, run, for_budget(tokens, query["policy"]))
        lens = look(load_turns(run), query["turn"], settings)
        return Response(ContextSerializer(lens).data)


class RecallList(ApiView):
    serializer_class = RecallSerializer

    @extend_schema(request=QuestionSerializer, responses={201: RecallSerializer})
    def post(self, request: ApiRequest, run_id: int) -> Response:
        """Recall from the turns before `turn`. A model that fails gives 502."""
        run = get_run(request.user, run_id, Role.REVIEWER)
        asked = validated(QuestionSerializer, request.data)
        engine = engine_named(asked["engine"])
        stored = ask_recall(request.user, run, asked["turn"], asked["intent"], engine)
        if isinstance(stored.event, Failure):
            return Response({"detail": stored.event.reason}, 502)
        return Response(RecallSerializer(stored).data, 201)
