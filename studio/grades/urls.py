from django.urls import path

from studio.grades import api, views

pages = [
    path("projects/<str:project_name>/grading/", views.grading, name="grading"),
    path("projects/<str:project_name>/grading/mark/", views.set_pass_mark, name="pass-mark"),
    path("projects/<str:project_name>/grading/tools/", views.set_tools, name="grading-tools"),
]
routes = [
    path("runs/<int:run_id>/grade/", api.GradeDetail.as_view()),
    path("projects/<str:project_name>/grading/", api.GradingDetail.as_view()),
    path("projects/<str:project_name>/reasons/", api.ReasonCountList.as_view()),
]
