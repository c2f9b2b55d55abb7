from django.urls import URLPattern, path

from studio.retention import views

RETENTION = "projects/<str:project_name>/retention/"

pages = [
    path(RETENTION, views.retention, name="retention"),
    path(f"{RETENTION}<int:comparison_id>/", views.retention, name="retention-comparison"),
]
routes: list[URLPattern] = []
