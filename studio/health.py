"""`GET /healthz`, for load balancers and monitors."""

from django import db
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from studio.jobs.models import Worker


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """Reviewing works without jobs, so only `?worker` makes it an error that none can run."""
    try:
        reach_broker = list(Worker.alive().values_list("has_broker", flat=True))
    except db.Error:
        report = {"status": "down", "database": "down", "worker": "unknown", "broker": "unknown"}
        return JsonResponse(report | {"workers": 0}, status=503)
    jobs_run = any(reach_broker)
    return JsonResponse(
        {
            "status": "ok" if jobs_run else "degraded",
            "database": "ok",
            "worker": "ok" if reach_broker else "down",
            "broker": "ok" if jobs_run else "down" if reach_broker else "unknown",
            "workers": len(reach_broker),
        },
        status=503 if "worker" in request.GET and not jobs_run else 200,
    )
