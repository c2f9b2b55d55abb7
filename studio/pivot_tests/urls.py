from django.urls import path

from studio.pivot_tests import api, views

pages = [
    path(
        "projects/<str:project_name>/pivot-tests/", views.project_tests, name="project-pivot-tests"
    ),
    path("runs/<int:run_id>/samples/", views.run_tests, name="run-pivot-tests"),
]
routes = [
    path("projects/<str:project_name>/pivot-tests/", api.PivotTestList.as_view()),
    path("runs/<int:run_id>/pivot-tests/", api.RunPivotTestList.as_view()),
]
