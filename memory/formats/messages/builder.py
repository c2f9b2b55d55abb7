"""A run while a reader assembles it, and the steps that finish every run alike."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

from msgspec.structs import astuple, replace

from memory.errors import Refused
from memory.events import AnyEvent, Compaction
from memory.files.json_values import joined, total_usage
from memory.formats.messages.message import UnknownRole
from memory.formats.messages.recorded import recorded_events
from memory.transcript import Message, ToolCall, Transcript, Usage, seen_turns, split_turns

CONTINUED = "This session is being continued from a previous conversation"

Keeps = Callable[[Message], bool]
"""Whether a message stays in the context through a compaction."""


def is_system(message: Message) -> bool:
    return message.role == "system"


class RunBuilder:
    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.events: list[AnyEvent] = []
        self.turn = 0
        """The number of the turn that is open."""
        self._opener: int | None = None
        self._turn_of: list[int] = []
        """By a message's position."""
        self._compaction: int | None = None
        """Where the latest one is among the events."""
        self.add(*messages)

    def add(self, *messages: Message) -> None:
        for message in messages:
            if message.role == "user" and message.content.startswith(CONTINUED):
                self.add_summary(message, keeps=is_system)
                continue
            if message.role == "assistant":
                self.turn += 1
                self._opener = len(self.messages)
            self._append(message)

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self._turn_of.append(self.turn)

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

    def add_item(self, *items: Message) -> None:
        """For streams that do not tell where a reply ends: it goes on until another speaks."""
        for item in items:
            in_reply = self.messages and self.messages[-1].role == "assistant"
            (self.continue_reply if in_reply else self.add)(item)

    def open_turn(self) -> list[Message]:
        return self.messages[self._opener or 0 :]

    def compact_steps(self, steps: Collection[int | None], summary: str = "") -> None:
        """A compaction that names, by their steps, the only messages that left the context."""
        self.compact(summary, keeps=lambda one: one.source_step not in steps, known=bool(steps))

    def compact(
        self,
        summary: str = "",
        before: int | None = None,
        after: int | None = None,
        *,
        keeps: Keeps | None = None,
        known: bool = True,
    ) -> None:
        """Record that messages left the context: by default, all but turn 0. They stay in the run.

        Pass `known=False` where the log does not tell which.
        """
        kept, dropped = [], []
        for position in self._in_view():
            message, turn = self.messages[position], self._turn_of[position]
            if known and (keeps(message) if keeps else not turn):
                kept.append(position)
            elif message.role in ("assistant", "tool"):
                dropped.append(turn)
        if earlier := self._just_compacted():
            dropped += range(earlier.first_turn, earlier.last_turn + 1)
            summary, before = joined(earlier.summary, summary), earlier.tokens_before or before
            known = known and earlier.known
        compaction = Compaction(
            turn=self.turn + 1,
            first_turn=min(dropped, default=self.turn + 1 if self.turn else 0),
            last_turn=max(dropped, default=self.turn),
            summary=summary,
            tokens_before=before,
            tokens_after=after,
            known=known,
            position=len(self.messages),
            kept=tuple(kept),
        )
        self._set_compaction(compaction, anew=not earlier)

    def add_summary(self, message: Message, keeps: Keeps | None = None) -> None:
        """Add the message that stands for what was dropped, and a compaction if none was logged."""
        if earlier := self._just_compacted():
            self._set_compaction(replace(earlier, summary=joined(earlier.summary, message.content)))
        else:
            self.compact(message.content, keeps=keeps)
        self._append(replace(message, role="user", from_harness=True))

    def rewind(self, start: int, *, undoes_compactions: bool = True) -> None:
        """Record that the messages from this position on were taken back. They stay in the run."""
        if start >= len(self.messages):
            return
        self.messages[start:] = (
            one if one.unseen else replace(one, unseen="rewound", seen_until=self.turn)
            for one in self.messages[start:]
        )
        self.events = [
            event
            for event in self.events
            if (
                not undoes_compactions or (event.position or 0) <= start
                if isinstance(event, Compaction)
                else event.turn <= self._turn_of[start]
            )
        ]
        places = (n for n, event in enumerate(self.events) if isinstance(event, Compaction))
        self._compaction = max(places, default=None)

    def _latest_compaction(self) -> Compaction | None:
        event = None if self._compaction is None else self.events[self._compaction]
        return event if isinstance(event, Compaction) else None

    def _just_compacted(self) -> Compaction | None:
        latest = self._latest_compaction()
        return latest if latest and latest.turn == self.turn + 1 else None

    def _set_compaction(self, compaction: Compaction, *, anew: bool = False) -> None:
        if anew or self._compaction is None:
            self._compaction = len(self.events)
            self.events.append(compaction)
        else:
            self.events[self._compaction] = compaction

    def _in_view(self) -> list[int]:
        """The positions of the messages that the agent is known to have."""
        latest = self._latest_compaction()
        if latest is None:
            return list(range(len(self.messages)))
        opening = range(bisect_right(self._turn_of, 0, hi=latest.position or 0))
        since = range(latest.position or 0, len(self.messages))
        return [*(latest.kept if latest.known else opening), *since]

    def usage_without(self, inherited: Collection[int]) -> Usage | None:
        """A fork repeats steps of its parent, whose tokens it did not spend."""
        replies = (message for message in self.messages if message.role == "assistant")
        own = total_usage(one.usage for one in replies if one.source_step not in inherited)
        return own or (Usage(0, 0) if inherited else None)

    def finish(self, format: str, **fields: Any) -> Transcript:
        if not self.messages:
            raise Refused("the run has no messages.")
        messages, orphans = _paired(self.messages)
        strangers = []
        if UnknownRole in map(type, messages):
            strangers = [m.speaker for m in messages if _is_stranger(m)]
            messages = [Message(*astuple(message)) for message in messages]
        turns = split_turns(messages)
        repairs = tuple(fields.pop("repairs", ()))
        gaps = (fields.get("incomplete"), _orphans_gap(orphans), _roles_gap(strangers))
        fields["incomplete"] = " ".join(filter(None, gaps))
        used = (message.usage for message in messages if message.role == "assistant")
        fields["usage"] = fields.get("usage") or total_usage(used)
        times = (message.timestamp for message in messages if message.timestamp)
        fields["started_at"] = fields.get("started_at") or next(times, None)
        events = sorted(
            [*self.events, *recorded_events(seen_turns(turns))], key=lambda event: event.turn
        )
        return Transcript(
            format=format, turns=turns, events=tuple(events), repairs=repairs, **fields
        )


def _is_stranger(message: Message) -> bool:
    """A reader may since have found the message to be a result, or the harness's."""
    return type(message) is UnknownRole and message.role == "user" and not message.from_harness


def _orphans_gap(turns: list[int]) -> str:
    if not turns:
        return ""
    which = "A tool result answers" if len(turns) == 1 else f"{len(turns):,} tool results answer"
    return f"{which} no call, first in turn {turns[0]}: the log lacks the call, or it was not read."


def _roles_gap(names: list[str]) -> str:
    if not names:
        return ""
    listed = ", ".join(f"`{name[:40]}`" for name in list(dict.fromkeys(names))[:5])
    return (
        f"Messages of an unknown role ({listed}) stand as the user's. "
        "Say what each role is in a mapping's `roles`."
    )


def _paired(messages: list[Message]) -> tuple[list[Message], list[int]]:
    """Give every call an id, and every result its call's id and name. Lists orphans' turns."""
    unanswered: dict[str, list[ToolCall]] = defaultdict(list)
    latest: dict[str, ToolCall] = {}
    paired, calls_seen, turn, orphans, had_ids = [], 0, 0, [], True
    for message in messages:
        turn += message.role == "assistant"
        if message.tool_calls:
            calls = message.tool_calls
            latest = {call.id: call for call in calls}
            had_ids = any(latest)
            if "" in latest:
                calls = tuple(
                    call if call.id else replace(call, id=f"call_{number}")
                    for number, call in enumerate(calls, calls_seen + 1)
                )
                latest = {call.id: call for call in calls}
                message = replace(message, tool_calls=calls)
            calls_seen += len(calls)
            for call in calls:
                unanswered[call.id].append(call)
        elif message.role == "tool":
            # A call written as text has no id, whatever the program gave its result.
            call_id = message.call_id if had_ids or message.call_id in unanswered else ""
            call_id = call_id or _next_in_line(latest, message.tool_name)
            latest.pop(call_id, None)
            if unanswered.get(call_id):
                message = replace(
                    message, call_id=call_id, tool_name=unanswered[call_id].pop().name
                )
            else:
                orphans.append(turn)
        paired.append(message)
    return paired, orphans


def _next_in_line(waiting: dict[str, ToolCall], name: str) -> str:
    """A result without an id answers the first waiting call, of its own tool if it names one."""
    named = (call.id for call in waiting.values() if not name or call.name == name)
    return next(named, next(iter(waiting), ""))
