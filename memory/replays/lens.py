"""The context lens: what the agent could see at a turn, and what it used that it could not."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.events import AnyEvent, Compaction, Page, Recall
from memory.findings.needed_again import NeededAgain, needed_after
from memory.policies.recorded import RecordedContext
from memory.replays.replay import check_turn
from memory.settings import MemorySettings
from memory.state.context import Context
from memory.state.history import History
from memory.text.compactions import Placed, drops, placed
from memory.text.tokens import message_tokens
from memory.text.values import Sight, ValueSource, ValueSources, holds, used_values
from memory.transcript import Message, Turn, seen_turns

Fate = Literal["kept", "shortened", "cue", "summary", "gone", "unknown", "rewound"]
MAX_NEEDED_AGAIN = 50


class UsedValue(NamedTuple):
    """A value in a call, which an earlier turn gave and turn 0 did not."""

    value: str
    argument: str
    turn: int
    """The turn that used it."""
    source: ValueSource
    """The latest place where it was given."""
    first_source: ValueSource
    in_view: bool
    explained: bool
    """It was in view with its key or its line, and so with its meaning."""


class Lens(NamedTuple):
    messages: tuple[Message, ...]
    tokens: int
    """The size of all that follows turn 0."""
    fates: tuple[Fate, ...]
    """By turn, for each earlier turn."""
    used: tuple[UsedValue, ...] = ()
    pages: tuple[Page, ...] = ()
    recall: Recall | None = None
    """The generated recall that is in view."""
    known: bool = True
    """False after a compaction whose extent is not known: the agent had less than this."""


class CompactionLens(NamedTuple):
    dropped_tokens: int
    again: tuple[tuple[NeededAgain, tuple[int, ...]], ...]
    """What the agent went back for, each with the later turns in which it speaks of it."""
    needed: tuple[UsedValue, ...]
    """The first later use of each value that only the dropped turns had given. It is `in_view`
    if the summary kept it."""

    @property
    def learned(self) -> tuple[UsedValue, ...]:
        """Those that a tool or a person gave, which the agent could not make up again."""
        return tuple(value for value in self.needed if value.first_source.role != "assistant")

    @property
    def coined(self) -> tuple[UsedValue, ...]:
        """Those that the agent wrote first, such as the names in its code."""
        return tuple(value for value in self.needed if value.first_source.role == "assistant")


def look(turns: Sequence[Turn], turn: int, settings: MemorySettings) -> Lens:
    """The context before `turn` under these settings, with the extractive engine."""
    check_turn(turns, turn)
    memory = Memory(settings, ExtractiveEngine())
    if not turn:
        return Lens((), 0, ())
    for earlier in turns[:turn]:
        if earlier.number:
            memory.foresee(earlier)
            memory.skip()
        memory.observe(earlier)
    if turn < len(turns):
        memory.foresee(turns[turn])
    context, history = memory.prepare(), memory.history
    needs = _needs_at(turns, turn)
    recall = history.recall if context.view.foot else None
    return Lens(
        context.messages,
        context.tokens,
        tuple(_fates(history, context)),
        tuple(judge(needs, context.messages[len(turns[0].messages) :])),
        tuple(history.pages),
        recall,
    )


def look_at_recorded(turns: Sequence[Turn], turn: int, context: RecordedContext) -> Lens:
    """The lens on the context that the agent really had before `turn`."""
    check_turn(turns, turn)
    opening = sum(message_tokens(one.message) for one in context.held if not one.turn)
    return Lens(
        context.messages,
        sum(map(message_tokens, context.messages)) - opening,
        tuple(_recorded_fates(turns[:turn], context)),
        tuple(judge(_needs_at(turns, turn), context.messages)),
        known=not context.doubts,
    )


def _needs_at(turns: Sequence[Turn], turn: int) -> list["Need"]:
    if turn == len(turns):
        return []
    return values_needed(turns[turn].seen, ValueSources(seen_turns(turns[:turn])))


def look_at_compaction(
    turns: Sequence[Turn], compaction: Compaction, events: Sequence[AnyEvent] = ()
) -> CompactionLens:
    """What a compaction dropped, and where that was needed later. `events` are its fellows."""
    earlier = [one for one in placed(turns[: compaction.turn]) if not one.message.unseen]
    for event in events:
        if isinstance(event, Compaction) and event.turn < compaction.turn:
            earlier = _without(earlier, drops(event, earlier))
    dropped = list(drops(compaction, earlier))
    dropped_turns = {one.turn for one in dropped}
    summary = compaction.summary
    left = (one.message for one in _without(earlier, dropped))
    stayed = Sight(message for message in left if not (summary and message.content in summary))
    sources = ValueSources(seen_turns(turns[: compaction.turn]))
    needs: list[Need] = []
    for turn in seen_turns(turns[compaction.turn :]):
        for need in values_needed(turn, sources):
            given = {source.turn for source in need.sources}
            if given <= dropped_turns and not stayed.has(need.value):
                needs.append(need)
        sources.add(turn)
    again = needed_after(turns, events or [compaction], compaction)
    return CompactionLens(
        sum(message_tokens(one.message) for one in dropped),
        tuple((need, _spoken_of(need, turns)) for need in again[:MAX_NEEDED_AGAIN]),
        tuple(judge(needs, [Message("user", summary)])),
    )


def _without(messages: Sequence[Placed], gone: Iterable[Placed]) -> list[Placed]:
    positions = {one.position for one in gone}
    return [one for one in messages if one.position not in positions]


def _spoken_of(need: NeededAgain, turns: Sequence[Turn]) -> tuple[int, ...]:
    if need.kind != "own_file":
        return ()
    name, later = PurePosixPath(need.subject).name, turns[need.turn + 1 :]
    return tuple(turn.number for turn in later if holds(turn.seen.messages[0].text, name))


class Need(NamedTuple):
    value: str
    argument: str
    turn: int
    sources: list[ValueSource]


def values_needed(turn: Turn, earlier: ValueSources) -> list[Need]:
    """The values in a turn's calls that came from earlier turns. Turn 0 never leaves the
    context, so its values are left out."""
    uses = {use.value: use.argument for call in turn.tool_calls for use in used_values(call)}
    needs = (Need(value, key, turn.number, earlier.of(value)) for value, key in uses.items())
    return [need for need in needs if need.sources and need.sources[0].turn]


def judge(needs: Sequence[Need], messages: Iterable[Message]) -> Iterator[UsedValue]:
    sight = Sight(messages if needs else ())
    for value, argument, turn, sources in needs:
        in_view = sight.has(value)
        explained = in_view and sight.explains(value, sources)
        yield UsedValue(value, argument, turn, sources[-1], sources[0], in_view, explained)


def _fates(history: History, context: Context) -> Iterator[Fate]:
    shown = {turn.number: turn for turn in (context.opening, *context.view.turns)}
    for turn in history.turns:
        if turn.is_rewound:
            yield "rewound"
        elif turn.number in shown:
            yield "kept" if shown[turn.number] is turn else "shortened"
        elif context.view.head and turn.number < history.first_unpaged:
            yield "cue"
        elif (
            context.view.head and history.compaction and turn.number <= history.compaction.last_turn
        ):
            yield "summary"
        else:
            yield "gone"


def _recorded_fates(turns: Sequence[Turn], context: RecordedContext) -> Iterator[Fate]:
    own = ("assistant", "tool")
    stayed = {one.turn for one in context.held if one.message.role in own or not one.turn}
    lost = {one.turn for one in context.dropped if one.message.role in own or not one.turn}
    doubted = {n for one in context.doubts for n in range(one.first_turn, one.last_turn + 1)}
    for turn in turns:
        number = turn.number
        if turn.is_rewound and number not in stayed:
            yield "rewound"
        elif number in lost:
            yield "shortened" if number in stayed else context.stand_in
        else:
            yield "unknown" if number and number in doubted else "kept"
