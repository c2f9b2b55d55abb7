from django.urls import path

from studio.jobs import api, views

pages = [
    path("projects/<str:project_name>/jobs/", views.job_list, name="jobs"),
    path("jobs/<int:job_id>/progress/", views.job_progress, name="job-progress"),
    path("jobs/<int:job_id>/cancel/", views.cancel_job, name="job-cancel"),
    path("jobs/<int:job_id>/retry/", views.retry_job, name="job-retry"),
]
routes = [
    path("jobs/<int:job_id>/", api.JobView.as_view(), name="api-job"),
    path("jobs/<int:job_id>/cancel/", api.CancelView.as_view()),
    path("jobs/<int:job_id>/retry/", api.RetryView.as_view()),
]
