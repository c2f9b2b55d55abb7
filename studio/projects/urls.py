from django.urls import path

from studio.projects import views

pages = [
    path("", views.home, name="home"),
    path("projects/", views.create_project, name="project-create"),
    path("demo/", views.open_demo, name="demo"),
    path("projects/<str:project_name>/", views.run_list, name="project"),
    path("projects/<str:project_name>/metadata/", views.metadata_filters, name="metadata-filters"),
]
