from django.urls import path

from studio.batches import api, views

pages = [
    path("projects/<str:project_name>/tasks/", views.task_grid, name="tasks"),
    path("projects/<str:project_name>/tasks/comparison/", views.compare_batches, name="comparison"),
    path("projects/<str:project_name>/tasks/batches/", views.batch_list, name="batches"),
    path(
        "projects/<str:project_name>/tasks/batches/change/", views.change_batch, name="batch-change"
    ),
]
routes = [
    path("projects/<str:project_name>/batches/", api.BatchList.as_view()),
    path("projects/<str:project_name>/comparison/", api.BatchComparisonView.as_view()),
]
