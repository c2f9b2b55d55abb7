from django.urls import path

from studio.suggestions import views

pages = [path("projects/<str:project_name>/suggestions/", views.overview, name="suggestions")]
