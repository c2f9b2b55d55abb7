from django.urls import include, path

from studio.replays import call_views, views

_project = [
    path("", views.replays, name="replays"),
    path("estimate/", views.replay_estimate, name="replay-estimate"),
    path("start/", views.start_replay, name="replay-start"),
    path("scoring/estimate/", views.scoring_estimate, name="scoring-estimate"),
    path("scoring/start/", views.start_scoring, name="scoring-start"),
]
pages = [
    path("projects/<str:project_name>/replays/", include(_project)),
    path("jobs/<int:job_id>/resume/", views.resume, name="replay-resume"),
    path("runs/<int:run_id>/calls/", call_views.call_list, name="run-calls"),
    path("events/<int:event_id>/calls/", call_views.event_calls, name="event-calls"),
]
