from django.urls import path

from studio.projects import run_list, views

pages = [
    path("", views.home, name="home"),
    path("projects/", views.create_project, name="project-create"),
    path("demo/", views.open_demo, name="demo"),
    path("projects/<str:project_name>/", run_list.run_list, name="project"),
]
