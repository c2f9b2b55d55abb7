from django.urls import path

from studio.dashboard import views

pages = [
    path("projects/<str:project_name>/dashboard/", views.dashboard, name="dashboard"),
    path("projects/<str:project_name>/dashboard/matches/", views.matches, name="dashboard-matches"),
]
