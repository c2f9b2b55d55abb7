"""Working through a queue. Each step leads to the next item, or to the reason why there is none."""

from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.models import Queue
from annotation.queues import claims
from annotation.queues.access import get_item, get_queue
from memory.errors import Conflict
from studio.queues.bar import item_url
from studio.web import Request, go_to


@require_POST
def start(request: Request, queue_id: int) -> HttpResponse:
    return _open_next(request, get_queue(request.user, queue_id))


@require_POST
def take_back_skips(request: Request, queue_id: int) -> HttpResponse:
    queue = get_queue(request.user, queue_id)
    claims.take_back_skips(request.user, queue)
    return _open_next(request, queue)


@require_POST
def submit(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    try:
        claims.submit(request.user, item)
    except Conflict as conflict:
        messages.warning(request, str(conflict))
        return go_to(request, _queue_url(item.queue))
    return _open_next(request, item.queue)


@require_POST
def skip(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    claims.skip(request.user, item)
    return _open_next(request, item.queue)


def _open_next(request: Request, queue: Queue) -> HttpResponse:
    item = claims.claim_next(request.user, queue).item
    return go_to(request, item_url(item) if item else _queue_url(queue))


def _queue_url(queue: Queue) -> str:
    return reverse("queue", args=[queue.project.slug, queue.pk])
