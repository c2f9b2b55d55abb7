from django.urls import path

from studio.runs import details, events, labelling, page, panels, window

pages = [
    path("runs/<int:run_id>/", page.run_page, name="run"),
    path("runs/<int:run_id>/next/", page.neighbour, {"forward": True}, name="run-next"),
    path("runs/<int:run_id>/previous/", page.neighbour, {"forward": False}, name="run-previous"),
    path("runs/<int:run_id>/stretch/", window.stretch),
    path("runs/<int:run_id>/turns/<int:turn>/", window.one_turn),
    path("runs/<int:run_id>/turns/<int:turn>/text/", window.turn_as_text, name="turn-text"),
    path("runs/<int:run_id>/memory/", panels.memory_panel),
    path("runs/<int:run_id>/context/", panels.context_panel, name="run-context"),
    path("runs/<int:run_id>/ask/", panels.ask),
    path("runs/<int:run_id>/details/", details.details, name="run-details"),
    path("runs/<int:run_id>/outcome/", details.correct_outcome, name="run-outcome"),
    path("runs/<int:run_id>/labels/", labelling.save),
    path("runs/<int:run_id>/undo/", labelling.undo_latest, name="run-undo"),
    path("runs/<int:run_id>/action/", labelling.action_form, name="run-action"),
    path("labels/<int:label_id>/withdraw/", labelling.withdraw, name="label-withdraw"),
    path("events/<int:event_id>/", events.event_dialog, name="event"),
]
