from django.urls import path

from studio.imports import api, otlp, views

PROJECT = "projects/<str:project_name>/"

pages = [
    path("upload/", views.upload, name="upload-new"),
    path(PROJECT + "import/", views.import_page, name="import"),
    path(PROJECT + "upload/", views.upload, name="upload"),
    path(PROJECT + "outcomes/", views.upload_outcomes, name="upload-outcomes"),
    path(PROJECT + "outcomes.csv", views.download_outcomes, name="download-outcomes"),
    path(PROJECT + "download/", views.download_runs, name="download-runs"),
    path(PROJECT + "arrivals/", views.arrival_stamp, name="arrivals"),
    path(PROJECT + "mappings/", views.change_mapping, name="change-mapping"),
    path(PROJECT + "reread/", views.reread, name="reread"),
    path("imports/<int:job_id>/", views.report, name="import-report"),
    path("imports/<int:job_id>/mapping/", views.mapping_page, name="import-mapping"),
    path("imports/<int:job_id>/preview/", views.mapping_preview, name="import-preview"),
    path("runs/<int:run_id>/download/", views.download_run, name="download-run"),
    path("runs/<int:run_id>/original/", views.download_original, name="download-original"),
]
routes = [
    path("runs/", api.RunListAndImport.as_view(), name="api-runs"),
    path(PROJECT + "outcomes/", api.OutcomesView.as_view(), name="api-outcomes"),
    path(PROJECT + "download/", api.ProjectDownloadView.as_view(), name="api-download-runs"),
    path("runs/<int:run_id>/download/", api.RunDownloadView.as_view(), name="api-download-run"),
    # Exporters add `v1/traces`, with no slash after it, to the endpoint that they are given.
    path(PROJECT + "otlp/v1/traces", otlp.TracesView.as_view(), name="api-traces"),
]
