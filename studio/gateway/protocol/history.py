"""Follows the history that an agent sends: what is new in it, and what the agent has rewritten."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from memory.events import Compaction
from memory.llm.wire import split_thinking
from memory.transcript import Message, Turn
from studio.gateway.protocol.chat import as_message, read_part, short_hash

MAX_COMPARISONS = 1_000_000


class Held(Struct, frozen=True, array_like=True):
    """A message in the agent's own history."""

    sent: str
    """A hash of its bytes. Empty for a reply that the agent has not sent back yet."""
    meaning: str
    """A hash that survives what clients do to a message as they store it."""
    position: int | None
    """Its place among the run's messages. None for one that the agent slipped in earlier on."""


class Ledger(Struct, frozen=True):
    held: tuple[Held, ...] = ()
    unseen: tuple[int, ...] = ()
    """The positions of the memory calls and results, which the agent never gets."""


def meaning_of(message: Message) -> str:
    text = split_thinking(message.content)[1] if message.role == "assistant" else message.content
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    essence = (message.role, text.strip(), calls, message.call_id)
    return short_hash(msgspec.json.encode(essence, order="sorted"))


@dataclass
class Followed:
    ledger: Ledger
    added: list[Message] = field(default_factory=list)
    compaction: Compaction | None = None


def follow(ledger: Ledger, sent: Sequence[Raw], turns: Sequence[Turn]) -> Followed:
    """Compare a request's messages with those that the agent held, in the run so far."""
    recorded = [(turn.number, message) for turn in turns for message in turn.messages]
    old, known = ledger.held, {held.sent: held.meaning for held in ledger.held}
    hashes = [short_hash(raw) for raw in sent]

    def read(index: int) -> Message:
        return as_message(read_part(sent[index]), index)

    meanings = [known.get(hashed) or meaning_of(read(i)) for i, hashed in enumerate(hashes)]
    positions: list[int | None] = [None] * len(sent)
    changed: list[int | None] = []
    written: list[str] = []
    added: list[Message] = []
    for same, before, after in _blocks([held.meaning for held in old], meanings):
        at_end = after.stop == len(sent)
        paired = len(before) if same else 0
        if not same:
            was = [_recorded(old[index], recorded) for index in before]
            now = [read(index) for index in after]
            paired = _edited(was, now, [not old[index].sent for index in before], at_end)
            changed += (old[index].position for index in before)
            written += (message.text for message in (now[:paired] if at_end else now))
            if at_end:
                added = now[paired:]
                positions[after.start + paired :] = range(len(recorded), len(recorded) + len(added))
                # More than the last reply is gone, so what comes in its place is a summary.
                if len(before) - paired > 1 and added and added[0].role in ("user", "system"):
                    added[0] = replace(added[0], from_harness=True)
                    written.append(added[0].content)
        for offset in range(paired):
            positions[after[offset]] = old[before[offset]].position

    held = tuple(map(Held, hashes, meanings, positions))
    added = _placed(added, [message for _, message in recorded])
    numbers = [recorded[position][0] for position in changed if position is not None]
    if not numbers and not written:
        return Followed(Ledger(held, ledger.unseen), added)
    latest = max(len(turns) - 1, 0)
    first, last = min(numbers, default=latest), max(numbers, default=latest)
    compaction = Compaction(
        turn=latest + 1 + sum(message.role == "assistant" for message in added),
        first_turn=min(max(first, 1), last),
        last_turn=last,
        summary="\n\n".join(written),
    )
    dropped = [recorded[p][0] for p in {*changed} - {*positions} if p is not None] or [-1]
    unseen = (p for p in ledger.unseen if not min(dropped) <= recorded[p][0] <= max(dropped))
    return Followed(Ledger(held, tuple(unseen)), added, compaction)


def _blocks(old: list[str], new: list[str]) -> Iterator[tuple[bool, range, range]]:
    """Stretches of both histories, and whether they are the same. The usual case needs no diff."""
    shorter = min(len(old), len(new))
    start = next((index for index in range(shorter) if old[index] != new[index]), shorter)
    yield True, range(start), range(start)
    old, new = old[start:], new[start:]
    matcher = SequenceMatcher(None, old, new, autojunk=len(old) * len(new) > MAX_COMPARISONS)
    for tag, *ends in matcher.get_opcodes():
        old_start, old_stop, new_start, new_stop = (start + end for end in ends)
        yield tag == "equal", range(old_start, old_stop), range(new_start, new_stop)


def _recorded(held: Held, recorded: Sequence[tuple[int, Message]]) -> Message:
    return Message("user") if held.position is None else recorded[held.position][1]


def _edited(was: list[Message], now: list[Message], just_given: list[bool], at_end: bool) -> int:
    """How many messages, from the start of a changed stretch, are the old ones reworded."""
    if not at_end:
        return len(was) if [m.role for m in was] == [m.role for m in now] else 0
    # At the end a different message is usually a new one, unless something ties it to the old.
    for count, (old, new, is_reply) in enumerate(zip(was, now, just_given, strict=False)):
        tied = is_reply or old.role == "system" or (old.call_id and old.call_id == new.call_id)
        if old.role != new.role or not tied:
            return count
    return min(len(was), len(now))


def _placed(added: list[Message], recorded: list[Message]) -> list[Message]:
    """Number the new messages, and give each result the name of its tool."""
    latest = next((message for message in reversed(recorded) if message.role == "assistant"), None)
    names = {call.id: call.name for call in latest.tool_calls} if latest else {}
    placed = []
    for position, message in enumerate(added, len(recorded)):
        names |= {call.id: call.name for call in message.tool_calls}
        name = names.get(message.call_id, message.tool_name)
        placed.append(replace(message, source_step=position, tool_name=name))
    return placed
