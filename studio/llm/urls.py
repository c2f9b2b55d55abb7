from django.urls import path

from studio.llm import views

pages = [
    path("jobs/<int:job_id>/requests.jsonl", views.download_requests, name="job-requests"),
    path("jobs/<int:job_id>/replies/", views.upload_replies, name="job-replies"),
    path("jobs/<int:job_id>/resume/", views.resume, name="job-resume"),
    path("projects/<str:project_name>/models/test/", views.test_connection, name="model-test"),
]
