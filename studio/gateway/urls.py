from django.urls import include, path

from studio.gateway import endpoint, views

_agent = [
    path("v1/chat/completions", endpoint.completions, name="gateway-completions"),
    path("v1/models", endpoint.models),
    path("v1/outcome", endpoint.outcome, name="gateway-outcome"),
    path("v1/<path:rest>", endpoint.unsupported),
]
pages = [
    path("projects/<str:project_name>/gateway/", views.gateway, name="gateway"),
    path("gateway/<str:project_name>/<path:name>/", include(_agent)),
]
