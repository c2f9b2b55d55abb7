"""Whether jobs can run: for pages, and as `GET /healthz` for load balancers and monitors."""

import shutil

from django import db
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from studio.jobs.models import Worker

LEAST_FREE_BYTES = 2**20
# In this order, since on a full disk a worker cannot even say that it is alive.
NEEDED_FOR_JOBS = ("disk", "worker", "broker")


def parts() -> dict[str, str]:
    reach_broker = list(Worker.alive().values_list("has_broker", flat=True))
    return {
        "database": "ok",
        "disk": "ok" if shutil.disk_usage(settings.HOME).free >= LEAST_FREE_BYTES else "full",
        "worker": "ok" if reach_broker else "down",
        "broker": "ok" if any(reach_broker) else "down" if reach_broker else "unknown",
    }


def obstacle(states: dict[str, str]) -> str:
    """The part that keeps jobs from running, if any does."""
    return next((part for part in NEEDED_FOR_JOBS if states[part] != "ok"), "")


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """Reviewing works without jobs, so only `?worker` makes it an error that none can run."""
    try:
        states, workers = parts(), Worker.alive().count()
    except db.Error:
        unknown = dict.fromkeys(NEEDED_FOR_JOBS, "unknown")
        report = {"status": "down", "database": "down", **unknown, "workers": 0}
        return JsonResponse(report, status=503)
    is_degraded = bool(obstacle(states))
    report = {"status": "degraded" if is_degraded else "ok", **states, "workers": workers}
    return JsonResponse(report, status=503 if is_degraded and "worker" in request.GET else 200)
