"""Follows the history that an agent sends: what is new in it, and what the agent has rewritten.

An agent sends its whole history with every request, and a run must store each message once. The
two lists are not the same. The run also has the gateway's memory calls, which the agent never saw,
and it keeps what the agent has since dropped or summarised. The ledger joins them: it lists the
messages that the agent held at its last request, each with its position in the run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from msgspec import Struct
from msgspec.structs import replace

from memory.events import Compaction
from memory.transcript import Message, Turn
from studio.gateway.protocol.interface import Entry
from studio.gateway.protocol.request import AgentRequest, meaning_of

MAX_COMPARISONS = 1_000_000
INSTRUCTIONS_LENGTH = 400


class Held(Struct, frozen=True, array_like=True):
    """A message in the agent's own history."""

    sent: str
    """A hash of its bytes. Empty for a reply that the agent has not sent back yet."""
    meaning: str
    """A hash that survives what clients do to a message as they store it."""
    position: int | None
    """Its place among the run's messages. None for one that the agent slipped in earlier on."""
    role: str = ""


class ModelExchange(Struct, frozen=True, omit_defaults=True):
    """What passed between the gateway and the model for one reply, that the agent cannot know."""

    reply: Entry | None = None
    """As it came from the provider, if the agent got something else or nothing."""
    reminder: str = ""
    """The reminder just before it, if that must stay in the history."""
    edits: str = ""
    """A hash of all that the gateway had changed before it, if the provider signs the history."""


class Ledger(Struct, frozen=True, omit_defaults=True):
    held: tuple[Held, ...] = ()
    unseen: tuple[int, ...] = ()
    """The positions of the memory calls and results, which the agent never gets."""
    exchanges: dict[int, ModelExchange] = {}
    """By the position of their reply."""
    instructions: str = ""
    """The start of the system prompt. With `has_tools`, it tells an agent from its side calls."""
    has_tools: bool = False

    def until(self, position: int) -> "Ledger":
        """The ledger for the run's messages before `position`."""
        cut = (n for n, held in enumerate(self.held) if (held.position or 0) >= position)
        return replace(
            self,
            held=self.held[: next(cut, None)],
            unseen=tuple(p for p in self.unseen if p < position),
            exchanges={p: exchange for p, exchange in self.exchanges.items() if p < position},
        )

    def then(self, later: "Ledger") -> "Ledger":
        return replace(
            self,
            held=self.held + later.held,
            unseen=self.unseen + later.unseen,
            exchanges=self.exchanges | later.exchanges,
        )

    def meanings_in(self, request: AgentRequest) -> list[str]:
        return request.meanings({held.sent: held.meaning for held in self.held})


@dataclass
class Followed:
    ledger: Ledger
    added: list[Message] = field(default_factory=list)
    compaction: Compaction | None = None


def instructions_of(request: AgentRequest) -> str:
    return request.message(0).content[:INSTRUCTIONS_LENGTH] if request.roles[0] == "system" else ""


def follow(ledger: Ledger, request: AgentRequest, turns: Sequence[Turn]) -> Followed:
    """Compare a request's messages with those that the agent held, in the run so far.

    The two lists are diffed by meaning, and each stretch is one of three things:

    - The same in both. Its messages keep their positions.
    - Different, at the end of the request. Past any that are old messages reworded, these are
      the new ones, and join the run. Nearly always this is all that happens.
    - Different, further up. The agent has dropped, shortened or summarised something. The run
      keeps what it had, and a compaction records which turns changed and what replaced them.
    """
    recorded = [(turn.number, message) for turn in turns for message in turn.messages]
    old, meanings = ledger.held, ledger.meanings_in(request)
    positions: list[int | None] = [None] * len(meanings)
    changed: list[int | None] = []
    written: list[str] = []
    added: list[Message] = []
    for same, before, after in _blocks([held.meaning for held in old], meanings):
        at_end = after.stop == len(meanings)
        paired = len(before) if same else 0
        if not same:
            was = [_recorded(old[index], recorded) for index in before]
            now = [request.message(index) for index in after]
            just_given = [not old[index].sent for index in before]
            paired = _edited(was, now, just_given, at_end)
            # A client may fill in a call's defaults, or leave its instructions out of a request.
            # Neither takes anything from the agent, so neither is a compaction.
            tidied = int(paired > 0 and just_given[0] and same_calls(was[0], now[0]))
            if now or any(message.role != "system" for message in was):
                changed += (old[index].position for index in before[tidied:])
            written += (message.text for message in now[tidied : paired if at_end else None])
            if at_end:
                added = now[paired:]
                positions[after.start + paired :] = range(len(recorded), len(recorded) + len(added))
                # More than the last reply is gone, so what comes in its place is a summary.
                if len(before) - paired > 1 and added and added[0].role in ("user", "system"):
                    added[0] = replace(added[0], from_harness=True)
                    written.append(added[0].content)
        for offset in range(paired):
            positions[after[offset]] = old[before[offset]].position

    ledger = replace(
        ledger,
        held=tuple(map(Held, request.hashes, meanings, positions, request.roles)),
        instructions=instructions_of(request),
        has_tools=bool(request.tools),
    )
    added = _placed(added, [message for _, message in recorded])
    numbers = [recorded[position][0] for position in changed if position is not None]
    if not numbers and not written:
        return Followed(ledger, added)
    # What the agent dropped stays out, and so do the memory calls that lay within it.
    dropped = [recorded[p][0] for p in {*changed} - {*positions} if p is not None] or [-1]
    low, high, outdated = min(dropped), max(dropped), {*changed}
    ledger = replace(
        ledger,
        unseen=tuple(p for p in ledger.unseen if not low <= recorded[p][0] <= high),
        exchanges={p: exchange for p, exchange in ledger.exchanges.items() if p not in outdated},
    )
    latest = max(len(turns) - 1, 0)
    first, last = min(numbers, default=latest), max(numbers, default=latest)
    compaction = Compaction(
        turn=latest + 1 + sum(message.role == "assistant" for message in added),
        first_turn=min(max(first, 1), last),
        last_turn=last,
        summary="\n\n".join(written),
        position=len(recorded),
        kept=_kept(ledger, [message for _, message in recorded]),
    )
    return Followed(ledger, added, compaction)


def _kept(ledger: Ledger, recorded: list[Message]) -> tuple[int, ...]:
    """The positions of what the agent still has. A result that it has shortened is not one."""
    kept = {*ledger.unseen}
    for held in ledger.held:
        if held.position is not None and held.position < len(recorded):
            message = recorded[held.position]
            if message.role in ("system", "assistant") or meaning_of(message) == held.meaning:
                kept.add(held.position)
    return tuple(sorted(kept))


def shared_start(old: Sequence[object], new: Sequence[object]) -> int:
    shorter = min(len(old), len(new))
    return next((index for index in range(shorter) if old[index] != new[index]), shorter)


def same_calls(given: Message, echoed: Message) -> bool:
    """Whether a reply came back with calls, and only with calls that it was given with."""
    ids = {(call.id, call.name) for call in echoed.tool_calls}
    return bool(ids) and ids <= {(call.id, call.name) for call in given.tool_calls}


def _blocks(old: list[str], new: list[str]) -> Iterator[tuple[bool, range, range]]:
    """Stretches of both histories, and whether they are the same. The usual case needs no diff."""
    start = shared_start(old, new)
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
