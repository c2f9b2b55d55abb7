"""Queues for programs."""

from collections.abc import Sequence
from typing import Any, get_args
from urllib.parse import parse_qsl

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.models import Item, Queue
from annotation.queues import claims, making
from annotation.queues.access import get_item, get_queue
from annotation.queues.progress import progress_of
from annotation.queues.subjects import runs_to_queue, subjects_of
from annotation.selection.filters import RunFilter, is_filter
from annotation.selection.listing import Listing
from memory.errors import Refused
from memory.store.access import get_project
from memory.store.models import Role
from studio.web.api_base import ApiRequest, ApiView, validated


class QueueProgressSerializer(serializers.Serializer):
    items = serializers.IntegerField()
    finished = serializers.IntegerField(help_text="Items that have all their reviews.")
    reviews = serializers.IntegerField()
    reviews_wanted = serializers.IntegerField()
    mine = serializers.IntegerField(help_text="Reviews that you have submitted.")
    owed = serializers.IntegerField(help_text="Items that could still come to you.")


class QueueSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=100)
    kind = serializers.ChoiceField(Queue.Kind.choices, default=Queue.Kind.RUNS)
    filter = serializers.CharField(
        source="source",
        default="",
        allow_blank=True,
        max_length=4_000,
        help_text="The query string of a list of runs, such as `outcome=failure`.",
    )
    sample = serializers.IntegerField(
        min_value=1, max_value=making.MAX_ITEMS, required=False, write_only=True
    )
    reviews_per_item = serializers.IntegerField(
        min_value=1, max_value=making.MAX_REVIEWS, default=1
    )
    claim_minutes = serializers.IntegerField(
        min_value=1, max_value=making.MAX_CLAIM_MINUTES, default=30
    )
    hide_suggestions = serializers.BooleanField(default=False)
    all_reviewers = serializers.BooleanField(default=True)
    reviewers = serializers.ListField(
        child=serializers.CharField(), source="reviewer_names", default=list, max_length=1_000
    )
    closed = serializers.BooleanField(read_only=True)
    progress = QueueProgressSerializer(read_only=True)


class ItemSerializer(serializers.ModelSerializer):
    recall = serializers.IntegerField(source="event_id", allow_null=True)

    class Meta:
        model = Item
        fields = ["id", "queue", "run", "recall", "reviews"]


class NextSerializer(serializers.Serializer):
    status = serializers.ChoiceField(get_args(claims.Standing), source="state")
    item = ItemSerializer(allow_null=True)
    until = serializers.DateTimeField(allow_null=True)


class QueueView(ApiView):
    serializer_class = QueueSerializer

    def get(self, request: ApiRequest, queue_id: int) -> Response:
        """A queue and its progress."""
        return Response(_described(request, [get_queue(request.user, queue_id)])[0])


class QueuesView(ApiView):
    serializer_class = QueueSerializer

    @extend_schema(responses=QueueSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The project's queues."""
        queues = get_project(request.user, project_name).queues.prefetch_related("reviewers")
        return self.get_paginated_response(
            _described(request, self.paginate_queryset(queues) or [])
        )

    @extend_schema(responses={201: QueueSerializer})
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """Make a queue of the runs that `filter` picks, or of their recalls. For owners."""
        project = get_project(request.user, project_name, Role.OWNER)
        fields = validated(QueueSerializer, request.data)
        wanted = dict(parse_qsl(fields["source"].removeprefix("?")))
        if unknown := {name for name in wanted if not is_filter(name)} - {"sort"}:
            raise Refused(
                f"There is no filter {min(unknown)!r}. Use: {', '.join(RunFilter.base_filters)}."
            )
        names = set(fields.pop("reviewer_names"))
        people = making.possible_reviewers(request.user, project).filter(username__in=names)
        if strangers := names - {person.username for person in people}:
            raise Refused(f"{min(strangers)!r} cannot review in {project}. Invite them first.")
        runs = runs_to_queue(Listing(request.user, project, wanted))
        subjects = subjects_of(runs, fields["kind"], fields.pop("sample", None))
        queue = making.create_queue(request.user, project, subjects, list(people), **fields)
        return Response(_described(request, [queue])[0], 201)


class ClaimView(ApiView):
    serializer_class = NextSerializer

    @extend_schema(request=None)
    def post(self, request: ApiRequest, queue_id: int) -> Response:
        """Hold your next item. Without one, `status` says why: others hold what is left (`held`),
        you `skipped` it, you have done your part (`waiting`), or the queue is `done`."""
        queue = get_queue(request.user, queue_id)
        return Response(NextSerializer(claims.claim_next(request.user, queue)).data)


class SubmitView(ApiView):
    serializer_class = ItemSerializer

    @extend_schema(request=None)
    def post(self, request: ApiRequest, item_id: int) -> Response:
        """Submit an item that you have labelled. 409 means that others have taken it."""
        claims.submit(request.user, get_item(request.user, item_id))
        return Response(ItemSerializer(get_item(request.user, item_id)).data)


class SkipView(ApiView):
    serializer_class = ItemSerializer

    @extend_schema(request=None)
    def post(self, request: ApiRequest, item_id: int) -> Response:
        """Leave an item to others."""
        item = get_item(request.user, item_id)
        claims.skip(request.user, item)
        return Response(ItemSerializer(item).data)


def _described(request: ApiRequest, queues: Sequence[Queue]) -> list[Any]:
    progress = progress_of(request.user, queues)
    return [
        QueueSerializer(
            vars(queue)
            | {
                "reviewer_names": sorted(person.username for person in queue.reviewers.all()),
                "progress": progress[queue.pk],
            }
        ).data
        for queue in queues
    ]
