from django.urls import path

from studio.compare import views

pages = [
    path("runs/<int:run_id>/compare/", views.compare_attempts, name="compare"),
    path("runs/<int:run_id>/compare/replays/", views.compare_replays, name="compare-replays"),
]
