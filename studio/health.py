"""`GET /healthz`, for load balancers and monitors."""

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from studio.jobs.models import Worker


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """Reviewing works without a worker, so only `?worker` makes a missing one an error."""
    try:
        workers = Worker.alive().count()
    except DatabaseError:
        return JsonResponse({"status": "down", "database": "down", "worker": "unknown"}, status=503)
    report = {
        "status": "ok" if workers else "degraded",
        "database": "ok",
        "worker": "ok" if workers else "down",
        "workers": workers,
    }
    return JsonResponse(report, status=503 if "worker" in request.GET and not workers else 200)
