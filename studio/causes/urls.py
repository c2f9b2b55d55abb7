from django.urls import path

from studio.causes import api, views

pages = [
    path("projects/<str:project_name>/causes/", views.cause_list, name="causes"),
    path("projects/<str:project_name>/causes/runs/", views.cause_page, name="cause"),
    path("projects/<str:project_name>/causes/change/", views.change_cause, name="cause-change"),
    path("projects/<str:project_name>/causes/regroup/", views.regroup, name="causes-regroup"),
    path("projects/<str:project_name>/causes/report/", views.download_report, name="causes-report"),
]
routes = [path("projects/<str:project_name>/causes/", api.CauseList.as_view())]
