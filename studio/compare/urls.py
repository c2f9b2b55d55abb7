from django.urls import path

from studio.compare import attempts, replays

pages = [
    path("runs/<int:run_id>/compare/", attempts.compare_attempts, name="compare"),
    path("runs/<int:run_id>/compare/replays/", replays.compare_replays, name="compare-replays"),
]
