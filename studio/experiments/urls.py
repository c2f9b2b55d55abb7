from django.urls import path

from studio.experiments import api, views

pages = [
    path("projects/<str:project_name>/experiments/", views.experiment_list, name="experiments"),
    path("experiments/<int:experiment_id>/", views.experiment_page, name="experiment"),
    path("experiments/<int:experiment_id>/stop/", views.stop_experiment, name="experiment-stop"),
    path(
        "experiments/<int:experiment_id>/resume/", views.resume_experiment, name="experiment-resume"
    ),
    path("trees/<int:tree_id>/", views.tree_page, name="tree"),
    path("runs/<int:run_id>/pivot-tests/", views.pivot_branches, name="pivot-branches"),
]
routes = [
    path("experiments/<int:experiment_id>/", api.ExperimentView.as_view(), name="api-experiment")
]
