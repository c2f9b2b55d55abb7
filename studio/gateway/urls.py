from django.urls import include, path

from studio.gateway import api, views

_agent = [
    path("chat/completions", api.completions, name="gateway-completions"),
    path("models", api.models),
    path("outcome", api.outcome),
]
pages = [
    path("projects/<str:project_name>/gateway/", views.gateway, name="gateway"),
    path("gateway/<str:project_name>/<path:name>/v1/", include(_agent)),
    path("gateway/<path:rest>", api.unsupported),
]
