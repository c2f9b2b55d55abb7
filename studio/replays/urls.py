from django.urls import include, path

from studio.replays import api, views

_project = [
    path("", views.replays, name="replays"),
    path("estimate/", views.replay_estimate, name="replay-estimate"),
    path("start/", views.start_replay, name="replay-start"),
    path("scoring/estimate/", views.scoring_estimate, name="scoring-estimate"),
    path("scoring/start/", views.start_scoring, name="scoring-start"),
]
pages = [path("projects/<str:project_name>/replays/", include(_project))]
routes = [
    path("projects/<str:project_name>/memory-settings/", api.MemorySettingsDetail.as_view()),
    path("projects/<str:project_name>/replays/", api.NewReplays.as_view()),
]
