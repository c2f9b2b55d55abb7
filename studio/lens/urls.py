from django.urls import path

from studio.lens import views

pages = [
    path("projects/<str:project_name>/memory/", views.memory_page, name="memory-problem"),
    path("runs/<int:run_id>/memory/", views.memory_panel),
    path("runs/<int:run_id>/context/", views.context_panel, name="run-context"),
    path("runs/<int:run_id>/ask/", views.ask),
]
