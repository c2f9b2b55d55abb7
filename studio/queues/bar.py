"""The queue's controls on the run page."""

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.safestring import SafeString

from annotation.labels.access import queues_reviewed_by
from annotation.models import Claim, Item
from annotation.queues.progress import progress_of
from memory.store.models import Run
from studio.web.requests import Request, optional_number

PARAMETER = "item"


def item_url(item: Item) -> str:
    query = {"event": item.event_id} if item.event_id else {}
    return f"{reverse('run', args=[item.run_id])}?{urlencode(query | {PARAMETER: item.pk})}"


def queue_bar(request: Request, run: Run) -> SafeString | None:
    """None unless the page was opened for an item of a queue that the reader takes part in."""
    item_id = optional_number(request.GET, PARAMETER)
    if item_id is None:
        return None
    items = Item.objects.filter(queue__in=queues_reviewed_by(request.user), run=run)
    item = items.select_related("queue").filter(pk=item_id).first()
    if item is None:
        return None
    context = {
        "item": item,
        "project": run.project,
        "progress": progress_of(request.user, [item.queue])[item.queue_id],
        "submitted": item.claims.filter(user=request.user, state=Claim.State.SUBMITTED).exists(),
    }
    return render_to_string("queues/bar.html", context, request)
