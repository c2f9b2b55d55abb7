from django.urls import path

from studio.labelling import views

pages = [
    path("runs/<int:run_id>/labels/", views.save),
    path("runs/<int:run_id>/undo/", views.undo_latest, name="run-undo"),
    path("runs/<int:run_id>/action/", views.action_form, name="run-action"),
    path("labels/<int:label_id>/accept/", views.accept, name="draft-accept"),
    path("labels/<int:label_id>/withdraw/", views.withdraw, name="label-withdraw"),
]
