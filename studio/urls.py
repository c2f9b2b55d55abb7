"""Each feature's `urls` module lists its `pages`, and its `routes` under /api/v1/."""

from importlib import import_module

from django.urls import include, path

from studio.jobs.health import healthz

FEATURES = (
    "accounts",
    "projects",
    "imports",
    "runs",
    "grades",
    "labelling",
    "lens",
    "events",
    "api",
    "jobs",
    "llm",
    "replays",
    "datasets",
    "people",
    "queues",
    "agreement",
    "adjudication",
    "dashboard",
    "suggestions",
    "questions",
    "compare",
    "batches",
    "causes",
    "retention",
    "experiments",
    "pivot_tests",
    "plans",
    "gateway",
    "deletion",
)
_modules = [import_module(f"studio.{feature}.urls") for feature in FEATURES]

urlpatterns = [
    path("healthz", healthz, name="health"),
    path("api/v1/", include([route for urls in _modules for route in getattr(urls, "routes", [])])),
    *(page for urls in _modules for page in getattr(urls, "pages", [])),
]

handler400 = "studio.web.errors.bad_request"
handler404 = "studio.web.errors.not_found"
handler500 = "studio.web.errors.server_error"
