from django.urls import path

from studio.datasets import api, views

pages = [
    path("projects/<str:project_name>/datasets/", views.export_page, name="datasets"),
    path("runs/<int:run_id>/pivot-rows/", views.pivot_rows),
    path("datasets/<int:dataset_id>/", views.dataset_page, name="dataset"),
    path("datasets/<int:dataset_id>/download/", views.download, name="dataset-download"),
    path("datasets/<int:dataset_id>/delete/", views.delete, name="dataset-delete"),
]
routes = [
    path("projects/<str:project_name>/datasets/", api.DatasetsView.as_view()),
    path("projects/<str:project_name>/datasets/preview/", api.PreviewView.as_view()),
    path("datasets/<int:dataset_id>/", api.DatasetView.as_view()),
    path("datasets/<int:dataset_id>/download/", api.DownloadView.as_view()),
]
