from django.urls import path

from studio.runs import views

pages = [
    path("runs/<int:run_id>/", views.run_page, name="run"),
    path("runs/<int:run_id>/next/", views.neighbour, {"forward": True}, name="run-next"),
    path("runs/<int:run_id>/previous/", views.neighbour, {"forward": False}, name="run-previous"),
    path("runs/<int:run_id>/stretch/", views.stretch),
    path("runs/<int:run_id>/outline/", views.outline_around),
    path("runs/<int:run_id>/sizes/", views.context_sizes),
    path("runs/<int:run_id>/growth/", views.growth),
    path("runs/<int:run_id>/task/", views.task, name="run-task"),
    path("runs/<int:run_id>/turns/<int:turn>/", views.one_turn),
    path("runs/<int:run_id>/turns/<int:turn>/text/", views.turn_as_text, name="turn-text"),
    path("runs/<int:run_id>/details/", views.details, name="run-details"),
    path("runs/<int:run_id>/outcome/", views.correct_outcome, name="run-outcome"),
    path("images/<sha256>/", views.image, name="image"),
]
