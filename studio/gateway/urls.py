from django.urls import include, path

from studio.gateway import endpoint, views

_agent = [
    path("chat/completions", endpoint.completions, name="gateway-completions"),
    path("models", endpoint.models),
    path("outcome", endpoint.outcome),
]
pages = [
    path("projects/<str:project_name>/gateway/", views.gateway, name="gateway"),
    path("gateway/<str:project_name>/<path:name>/v1/", include(_agent)),
    path("gateway/<path:rest>", endpoint.unsupported),
]
