from django.urls import path

from studio.projects import views

pages = [path("runs/<int:run_id>/", views.home, name="run")]
