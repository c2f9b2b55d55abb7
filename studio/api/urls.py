from django.urls import path

from studio.api import labels, memory, runs, schema

routes = [
    path("schema/", schema.SchemaView.as_view(), name="api-schema"),
    path("projects/", runs.ProjectList.as_view()),
    path("runs/<int:run_id>/turns/", runs.TurnList.as_view()),
    path("runs/<int:run_id>/memory/", memory.MemoryView.as_view()),
    path("runs/<int:run_id>/context/", memory.ContextView.as_view()),
    path("runs/<int:run_id>/recalls/", memory.RecallList.as_view()),
    path("runs/<int:run_id>/findings/", labels.FindingList.as_view()),
    path("runs/<int:run_id>/suggestions/", labels.SuggestionList.as_view()),
    path("runs/<int:run_id>/pivots/", labels.PivotList.as_view()),
    path("runs/<int:run_id>/labels/", labels.LabelList.as_view()),
    path("labels/<int:label_id>/", labels.LabelDetail.as_view()),
    path("labels/<int:label_id>/accept/", labels.DraftAcceptance.as_view()),
    path("recalls/<int:event_id>/ratings/", labels.RatingList.as_view()),
]
