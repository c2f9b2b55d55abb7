from django.urls import include, path

from studio.gateway import api, views

_agent = [
    path("chat/completions", api.reply, name="gateway-completions"),
    path("messages", api.reply),
    path("messages/count_tokens", api.passed_on),
    path("responses", api.reply),
    path("responses/input_tokens", api.passed_on),
    path("responses/compact", api.passed_on),
    path("models", api.models),
    path("outcome", api.outcome),
]
pages = [
    path("projects/<str:project_name>/gateway/", views.gateway, name="gateway"),
    path("gateway/<str:project_name>/<path:name>/v1/", include(_agent)),
    path("gateway/<path:rest>", api.unsupported),
]
