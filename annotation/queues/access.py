"""Finding a queue or an item, for somebody who may see it."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotation.models import Item, Queue
from memory.errors import NotFound
from memory.store.access import projects_for, require_role
from memory.store.models import Role


def queues_for(user: User) -> QuerySet[Queue]:
    return Queue.objects.filter(project__in=projects_for(user))


def get_queue(user: User, queue_id: int, role: Role = Role.VIEWER) -> Queue:
    queue = queues_for(user).select_related("project").filter(pk=queue_id).first()
    if queue is None:
        raise NotFound(f"There is no queue {queue_id} in any project that you are a member of.")
    require_role(user, queue.project, role)
    return queue


def get_item(user: User, item_id: int, role: Role = Role.VIEWER) -> Item:
    items = Item.objects.filter(queue__in=queues_for(user)).select_related("queue__project")
    item = items.filter(pk=item_id).first()
    if item is None:
        raise NotFound(f"There is no item {item_id} in any project that you are a member of.")
    require_role(user, item.queue.project, role)
    return item
