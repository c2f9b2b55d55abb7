"""A run while a reader assembles it, and the steps that finish every run alike."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from memory.errors import Refused
from memory.events import AnyEvent, Compaction
from memory.files.json_values import joined, total_usage
from memory.formats.messages.recorded import recorded_events
from memory.transcript import Message, ToolCall, Transcript, split_turns

CONTINUED = "This session is being continued from a previous conversation"


class RunBuilder:
    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.events: list[AnyEvent] = []
        self.turn = 0
        """The number of the turn that is open."""
        self._opener: int | None = None
        self._oldest_in_view = 1
        self.add(*messages)

    def add(self, *messages: Message) -> None:
        for message in messages:
            if message.role == "user" and message.content.startswith(CONTINUED):
                self.add_summary(message)
                continue
            if message.role == "assistant":
                self.turn += 1
                self._opener = len(self.messages)
            self.messages.append(message)

    def continue_reply(self, *parts: Message) -> None:
        """Add more of the reply that opened this turn, for logs that spread one over many rows."""
        for part in parts:
            if part.role != "assistant" or self._opener is None:
                self.add(part)
                continue
            reply = self.messages[self._opener]
            repeated = part.reasoning in reply.reasoning
            # Some logs repeat the reply so far in each of its rows.
            calls = tuple(c for c in part.tool_calls if not c.id or c not in reply.tool_calls)
            self.messages[self._opener] = replace(
                reply,
                content=reply.content
                if part.content == reply.content
                else joined(reply.content, part.content),
                reasoning=reply.reasoning if repeated else joined(reply.reasoning, part.reasoning),
                tool_calls=reply.tool_calls + calls,
                usage=part.usage or reply.usage,
            )

    def compact(
        self, summary: str = "", before: int | None = None, after: int | None = None
    ) -> None:
        """Record that the turns so far left the context. They stay in the run."""
        last = self.events[-1] if self.events else None
        if isinstance(last, Compaction) and last.turn == self.turn + 1:
            self.events[-1] = replace(last, summary=joined(last.summary, summary))
            return
        self.events.append(
            Compaction(
                turn=self.turn + 1,
                first_turn=min(self._oldest_in_view, self.turn),
                last_turn=self.turn,
                summary=summary,
                tokens_before=before,
                tokens_after=after,
            )
        )
        self._oldest_in_view = self.turn + 1

    def add_summary(self, message: Message) -> None:
        """Add the message that replaced the turns so far."""
        self.compact(message.content)
        self.messages.append(replace(message, role="user", from_harness=True))

    def finish(self, format: str, **fields: Any) -> Transcript:
        if not self.messages:
            raise Refused("the run has no messages.")
        messages, orphans = _paired(self.messages)
        turns = split_turns(messages)
        repairs = tuple(fields.pop("repairs", ()))
        if orphans:
            repairs += ("Tool results that answer no call were kept where they stand.",)
        used = (message.usage for message in messages if message.role == "assistant")
        fields["usage"] = fields.get("usage") or total_usage(used)
        times = (message.timestamp for message in messages if message.timestamp)
        fields["started_at"] = fields.get("started_at") or next(times, None)
        events = sorted([*self.events, *recorded_events(turns)], key=lambda event: event.turn)
        return Transcript(
            format=format, turns=turns, events=tuple(events), repairs=repairs, **fields
        )


def _paired(messages: list[Message]) -> tuple[list[Message], int]:
    """Give every call an id, and every result its call's id and name. Also counts orphans."""
    unanswered: dict[str, list[ToolCall]] = defaultdict(list)
    latest: dict[str, ToolCall] = {}
    paired, calls_seen, orphans = [], 0, 0
    for message in messages:
        if message.tool_calls:
            calls = tuple(
                call if call.id else replace(call, id=f"call_{number}")
                for number, call in enumerate(message.tool_calls, calls_seen + 1)
            )
            calls_seen += len(calls)
            latest = {call.id: call for call in calls}
            for call in calls:
                unanswered[call.id].append(call)
            message = replace(message, tool_calls=calls)
        elif message.role == "tool":
            call_id = message.call_id or _next_in_line(latest, message.tool_name)
            latest.pop(call_id, None)
            if unanswered.get(call_id):
                message = replace(
                    message, call_id=call_id, tool_name=unanswered[call_id].pop().name
                )
            else:
                orphans += 1
        paired.append(message)
    return paired, orphans


def _next_in_line(waiting: dict[str, ToolCall], name: str) -> str:
    """A result without an id answers the first waiting call, of its own tool if it names one."""
    named = (call.id for call in waiting.values() if not name or call.name == name)
    return next(named, next(iter(waiting), ""))
