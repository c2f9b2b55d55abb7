"""Keeps what `previous_response_id` stands for.

The provider's own copy would not do: memory has to rewrite the history, and so has to have it.
"""

from collections.abc import Sequence

from memory.files.json_values import Json, text
from memory.store.models import Project
from memory.text.storable import storable, storable_value
from memory.transcript import Message
from studio.gateway.models import LiveRun, ResponseHistory
from studio.gateway.protocol.request import AgentRequest, meaning_of, short_hash
from studio.gateway.protocol.steering import reply_of
from studio.gateway.protocol.upstream import GatewayError

ID_LENGTH = 200


def history_of(project: Project, response_id: str) -> list[Json]:
    named = ResponseHistory.objects.filter(response_id=response_id[-ID_LENGTH:])
    found = named.filter(live__project=project).order_by("pk").values_list("pk", "live").last()
    if found is None:
        reason = f"No stored response of this project has the id {response_id[:ID_LENGTH]!r}."
        raise GatewayError(400, reason, "previous_response_not_found")
    wanted: int | None
    wanted, live = found
    rows = ResponseHistory.objects.filter(live=live, pk__lte=found[0]).order_by("-pk")
    parts = []
    for pk, earlier_id, items in rows.values_list("pk", "earlier_id", "items"):
        if pk == wanted:
            parts.append(items)
            wanted = earlier_id
    return [item for items in reversed(parts) for item in items]


def keep_history(live: LiveRun, request: AgentRequest, completion: Json) -> None:
    """Store only what is new since the reply before, or a run would cost the square of its size."""
    protocol, response_id = request.protocol, storable(text(completion.get("id")))
    if not (protocol.previous_field and response_id) or request.fields.get("store") is False:
        return
    first = start = len(request.entries) - len(request.history)
    meanings, earlier_id = request.meanings(), None
    if (index := request.last("assistant")) is not None:
        rows = live.responses.filter(digest=_digest(meanings[first:index], request.message(index)))
        if request.previous_id:
            rows = rows.filter(response_id=request.previous_id[-ID_LENGTH:])
        if earlier_id := rows.order_by("pk").values_list("pk", flat=True).last():
            start = index + 1
    live.responses.create(
        response_id=response_id[-ID_LENGTH:],
        earlier_id=earlier_id,
        digest=_digest(meanings[first:], reply_of(protocol, completion)),
        items=storable_value(protocol.join([*request.entries[start:], protocol.reply(completion)])),
    )


def _digest(earlier: Sequence[str], reply: Message) -> str:
    return short_hash((earlier, meaning_of(reply), [call.id for call in reply.tool_calls]))
