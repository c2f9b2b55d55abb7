"""Applies memory's context to the agent's own messages.

Whatever stays in view is sent as the agent wrote it, with its images, names and signatures.
"""

from collections import deque
from collections.abc import Sequence

from msgspec import Raw

from memory.files.json_values import Json
from memory.llm.wire import to_wire
from memory.state.context import Context
from memory.transcript import Message, Turn
from studio.gateway.protocol.chat import parse
from studio.gateway.protocol.history import Ledger

Outgoing = list[Raw | Json]


def rewrite(
    sent: Sequence[Raw], ledger: Ledger, turns: Sequence[Turn], context: Context
) -> Outgoing:
    held: dict[int | None, Raw] = {}
    slipped_in: deque[tuple[int, Raw]] = deque()
    after = -1
    for entry, raw in zip(ledger.held, sent, strict=True):
        if entry.position is None:
            slipped_in.append((after, raw))
        else:
            held[entry.position], after = raw, entry.position
    unseen = set(ledger.unseen)
    outgoing: Outgoing = []

    def show(turn: Turn) -> None:
        whole = {message.source_step: message for message in turns[turn.number].messages}
        recalls = {message.call_id for step, message in whole.items() if step in unseen}
        for message in turn.messages:
            step = message.source_step
            while slipped_in and step is not None and slipped_in[0][0] < step:
                outgoing.append(slipped_in.popleft()[1])
            if step in held:
                outgoing.append(_as_held(held[step], message, whole[step], recalls))
            elif step in unseen or step is None:
                outgoing.extend(to_wire([message]))

    show(context.opening)
    _add_note(outgoing, context.view.head)
    for turn in context.view.turns:
        show(turn)
    outgoing += (raw for _, raw in slipped_in)
    _add_note(outgoing, "\n\n".join(filter(None, (context.view.foot, context.reminder))))
    return outgoing


def _as_held(raw: Raw, shown: Message, whole: Message, recalls: set[str]) -> Raw | Json:
    """The agent's message, shortened as the policy says, and with its memory calls put back."""
    if shown == whole and not any(call.id in recalls for call in shown.tool_calls):
        return raw
    message, [ours] = parse(raw), to_wire([shown])
    if shown.content != whole.content:
        message["content"] = shown.content
    if shown.tool_calls:
        others = [call for call in ours["tool_calls"] if call["id"] not in recalls]
        calls = message.get("tool_calls") or []
        if shown.tool_calls != whole.tool_calls:
            for call, shortened in zip(calls, others, strict=False):
                call["function"] = shortened["function"]
        if calls := [call for call in ours["tool_calls"] if call["id"] in recalls] + calls:
            message["tool_calls"] = calls
    return message


def _add_note(outgoing: Outgoing, text: str) -> None:
    """Join a user's message if one comes just before: some chat templates refuse two in a row."""
    if not text:
        return
    last = outgoing[-1] if outgoing else {}
    last = last if isinstance(last, dict) else parse(last)
    if last.get("role") != "user":
        outgoing.append({"role": "user", "content": text})
    elif isinstance(content := last.get("content"), list):
        outgoing[-1] = last | {"content": [*content, {"type": "text", "text": text}]}
    else:
        outgoing[-1] = last | {"content": f"{content or ''}\n\n{text}"}
