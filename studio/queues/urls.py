from django.urls import path

from studio.queues import api, views

_queues = "projects/<str:project_name>/queues/"

pages = [
    path(_queues, views.queue_list, name="queues"),
    path(f"{_queues}new/", views.new_queue, name="queue-new"),
    path(f"{_queues}<int:queue_id>/", views.queue_page, name="queue"),
    path(f"{_queues}<int:queue_id>/edit/", views.edit_queue, name="queue-edit"),
    path("queues/<int:queue_id>/close/", views.set_closed, {"closed": True}, name="queue-close"),
    path("queues/<int:queue_id>/open/", views.set_closed, {"closed": False}, name="queue-open"),
    path("queues/<int:queue_id>/delete/", views.delete_queue, name="queue-delete"),
    path("queues/<int:queue_id>/next/", views.start, name="queue-next"),
    path("queues/<int:queue_id>/skipped/", views.take_back_skips, name="queue-skipped"),
    path("items/<int:item_id>/submit/", views.submit, name="item-submit"),
    path("items/<int:item_id>/skip/", views.skip, name="item-skip"),
]
routes = [
    path(_queues, api.QueuesView.as_view(), name="api-queues"),
    path("queues/<int:queue_id>/", api.QueueView.as_view(), name="api-queue"),
    path("queues/<int:queue_id>/claim/", api.ClaimView.as_view(), name="api-claim"),
    path("items/<int:item_id>/submit/", api.SubmitView.as_view(), name="api-submit"),
    path("items/<int:item_id>/skip/", api.SkipView.as_view(), name="api-skip"),
]
