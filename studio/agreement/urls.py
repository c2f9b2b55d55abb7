from django.urls import path

from studio.agreement import api, views

pages = [
    path("projects/<str:project_name>/agreement/", views.agreement, name="agreement"),
]
routes = [
    path(
        "projects/<str:project_name>/agreement/", api.AgreementView.as_view(), name="api-agreement"
    ),
]
