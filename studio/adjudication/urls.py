from django.urls import path

from studio.adjudication import views

pages = [
    path("runs/<int:run_id>/adjudicate/", views.adjudicate, name="adjudicate"),
    path("runs/<int:run_id>/adjudicate/settle/", views.settle, name="settle"),
    path("runs/<int:run_id>/adjudicate/reopen/", views.reopen, name="reopen"),
]
