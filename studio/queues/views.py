"""The pages on which queues are made, followed and worked through."""

from django.contrib import messages
from django.db.models import Prefetch
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.labels.access import queues_reviewed_by
from annotation.labels.review_counts import live_claims
from annotation.models import Claim, Queue
from annotation.queues import claims, making
from annotation.queues.access import get_item, get_queue
from annotation.queues.claims import look_ahead
from annotation.queues.progress import items_short_of_people, progress_of, shares_of
from annotation.queues.subjects import recalls_of, runs_to_queue, subjects_of
from annotation.selection.listing import Listing
from memory.errors import Conflict, NotFound, Refused
from memory.store.access import get_project
from memory.store.models import Role
from studio.queues.bar import item_url
from studio.queues.forms import NewQueueForm, QueueForm
from studio.submissions.stamps import unchanged
from studio.web.guidelines import guidelines_html
from studio.web.requests import Request, go_to, paginate


def queue_list(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    queues = list(project.queues.order_by("closed", "-pk"))
    progress = progress_of(request.user, queues)
    context = {
        "project": project,
        "rows": [(queue, progress[queue.pk]) for queue in queues],
        "has_failures": project.runs.filter(outcome="failure").exists(),
    }
    return render(request, "queues/list.html", context)


def new_queue(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.OWNER)
    listing = Listing(request.user, project, request.GET)
    runs = runs_to_queue(listing)
    name = "Failed runs" if listing.chosen == {"outcome": "failure"} else ""
    initial = {"name": name}
    form = NewQueueForm(request.user, project, request.POST or None, initial=initial)
    if form.is_valid():
        fields = form.cleaned_data
        fields["source"] = listing.query_string
        try:
            subjects = subjects_of(runs, fields["kind"], fields.pop("sample"))
            queue = making.create_queue(request.user, project, subjects, **fields)
            return redirect("queue", project.slug, queue.pk)
        except Refused as refusal:
            form.add_error(None, str(refusal))
    context = {
        "project": project,
        "form": form,
        "listing": listing,
        "filters": listing.chips(besides=()),
        "run_count": (count := runs.count()),
        "left_out": listing.runs.count() - count,
        "recall_count": recalls_of(runs).count(),
    }
    return render(request, "queues/new.html", context, status=400 if form.errors else 200)


def queue_page(request: Request, project_name: str, queue_id: int) -> HttpResponse:
    queue = _queue_in(request, project_name, queue_id, Role.VIEWER)
    takes_part = queues_reviewed_by(request.user).filter(pk=queue.pk).exists()
    claims = Claim.objects.exclude(state=Claim.State.HELD) | live_claims()
    items = queue.items.select_related("run", "event").prefetch_related(
        Prefetch("claims", claims.select_related("user").order_by("pk"))
    )
    shares = shares_of(queue)
    context = {
        "project": queue.project,
        "queue": queue,
        "progress": progress_of(request.user, [queue])[queue.pk],
        "next": look_ahead(request.user, queue) if takes_part else None,
        "shares": shares,
        "people_count": sum(share.takes_part for share in shares),
        "short_items": 0 if queue.closed else items_short_of_people(queue),
        "page": paginate(request, items.order_by("pk"), 25),
        "guidelines": guidelines_html(queue.project),
    }
    return render(request, "queues/queue.html", context)


def edit_queue(request: Request, project_name: str, queue_id: int) -> HttpResponse:
    queue = _queue_in(request, project_name, queue_id, Role.OWNER)
    form = QueueForm(
        request.user, queue.project, request.POST or None, initial=model_to_dict(queue)
    )
    if form.is_valid():
        with unchanged(request, queue.project, lambda: _options(queue)):
            making.change_queue(request.user, queue, **form.cleaned_data)
        return _to_queue(queue)
    context = {"project": queue.project, "queue": queue, "form": form, "options": _options(queue)}
    return render(request, "queues/edit.html", context, status=400 if form.errors else 200)


@require_POST
def set_closed(request: Request, queue_id: int, closed: bool) -> HttpResponse:
    queue = get_queue(request.user, queue_id)
    making.change_queue(request.user, queue, closed=closed)
    return _to_queue(queue)


@require_POST
def delete_queue(request: Request, queue_id: int) -> HttpResponse:
    queue = get_queue(request.user, queue_id)
    making.delete_queue(request.user, queue)
    messages.success(request, f"The queue {queue} was deleted. Its labels are kept.")
    return redirect("queues", queue.project.slug)


def _options(queue: Queue) -> dict[str, object]:
    """As they are stored now."""
    saved = Queue.objects.get(pk=queue.pk)
    reviewers = sorted(saved.reviewers.values_list("pk", flat=True))
    return model_to_dict(saved, exclude=["closed"]) | {"reviewers": reviewers}


def _to_queue(queue: Queue) -> HttpResponse:
    return redirect("queue", queue.project.slug, queue.pk)


def _queue_in(request: Request, project_name: str, queue_id: int, role: Role) -> Queue:
    queue = get_queue(request.user, queue_id, role)
    if queue.project != get_project(request.user, project_name):
        raise NotFound(f"There is no queue {queue_id} in {project_name}.")
    return queue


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
