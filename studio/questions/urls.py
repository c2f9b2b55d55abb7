from django.urls import path

from studio.questions import api, views

pages = [
    path("projects/<str:project_name>/questions/", views.question_list, name="questions"),
    path(
        "projects/<str:project_name>/questions/<int:question_id>/",
        views.question_page,
        name="question",
    ),
    path("questions/<int:question_id>/edit/", views.edit, name="question-edit"),
    path("questions/<int:question_id>/delete/", views.delete, name="question-delete"),
    path("questions/<int:question_id>/answers/<int:run_id>/", views.answer, name="own-answer"),
]
routes = [
    path("projects/<str:project_name>/questions/", api.QuestionList.as_view()),
    path("questions/<int:question_id>/", api.QuestionDetail.as_view()),
    path("questions/<int:question_id>/estimate/", api.AskingEstimate.as_view()),
    path("questions/<int:question_id>/ask/", api.Asking.as_view()),
    path("questions/<int:question_id>/answers/", api.AnswerList.as_view()),
    path("questions/<int:question_id>/answers/<int:run_id>/", api.OwnAnswer.as_view()),
]
