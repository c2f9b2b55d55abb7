from django.urls import path

from studio.events import views

pages = [
    path("events/<int:event_id>/", views.event_dialog, name="event"),
    path("events/<int:event_id>/calls/", views.event_calls, name="event-calls"),
    path("runs/<int:run_id>/calls/", views.call_list, name="run-calls"),
]
