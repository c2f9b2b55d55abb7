from django.urls import path

from studio.deletion import api, views

pages = [
    path("runs/<int:run_id>/delete/", views.delete_run, name="run-delete"),
    path("projects/<str:project_name>/delete/", views.delete_project, name="project-delete"),
]
routes = [
    path("runs/<int:run_id>/", api.RunDetailAndDeletion.as_view(), name="api-run"),
    path("projects/<str:project_name>/", api.ProjectDetail.as_view(), name="api-project"),
]
