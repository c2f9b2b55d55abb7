from django.urls import path

from studio.agreement import adjudicating, api, views

pages = [
    path("projects/<str:project_name>/agreement/", views.agreement, name="agreement"),
    path("runs/<int:run_id>/adjudicate/", adjudicating.adjudicate, name="adjudicate"),
    path("runs/<int:run_id>/adjudicate/settle/", adjudicating.settle, name="settle"),
    path("runs/<int:run_id>/adjudicate/reopen/", adjudicating.reopen, name="reopen"),
]
routes = [
    path(
        "projects/<str:project_name>/agreement/", api.AgreementView.as_view(), name="api-agreement"
    ),
]
