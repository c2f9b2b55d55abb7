"""The context lens: what the agent could see at a turn, and what it used that it could not."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.events import Compaction, Page, Recall
from memory.replays.replay import check_turn
from memory.settings import MemorySettings
from memory.state.context import Context
from memory.state.history import History
from memory.text.tokens import turn_tokens
from memory.text.values import Sight, ValueSource, ValueSources, used_values
from memory.transcript import Message, Turn

Fate = Literal["kept", "shortened", "cue", "summary", "gone"]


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

    @property
    def out_of_view(self) -> tuple[UsedValue, ...]:
        return tuple(value for value in self.used if not value.in_view)


class CompactionLens(NamedTuple):
    dropped: range
    dropped_tokens: int
    needed: tuple[UsedValue, ...]
    """The first later use of each value that only the dropped turns had given. It is `in_view`
    if the summary kept it."""

    @property
    def lost(self) -> tuple[UsedValue, ...]:
        return tuple(value for value in self.needed if not value.in_view)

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
            memory.skip()
        memory.observe(earlier)
    context, history = memory.prepare(), memory.history
    needs = values_needed(turns[turn], ValueSources(turns[:turn])) if turn < len(turns) else []
    recall = history.recall if context.view.foot else None
    return Lens(
        context.messages,
        context.tokens,
        tuple(_fates(history, context)),
        tuple(judge(needs, context.messages[len(turns[0].messages) :])),
        tuple(history.pages),
        recall,
    )


def look_at_compaction(turns: Sequence[Turn], compaction: Compaction) -> CompactionLens:
    """What a compaction that the agent really had dropped, and where that was needed later."""
    dropped = range(max(compaction.first_turn, 1), min(compaction.last_turn + 1, len(turns)))
    sources = ValueSources(turns[: compaction.turn])
    needs: list[Need] = []
    for turn in turns[compaction.turn :]:
        for need in values_needed(turn, sources):
            if all(source.turn in dropped for source in need.sources):
                needs.append(need)
        sources.add(turn)
    return CompactionLens(
        dropped,
        sum(turn_tokens(turns[number]) for number in dropped),
        tuple(judge(needs, [Message("user", compaction.summary)])),
    )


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
        if turn.number in shown:
            yield "kept" if shown[turn.number] is turn else "shortened"
        elif context.view.head and turn.number < history.first_unpaged:
            yield "cue"
        elif (
            context.view.head and history.compaction and turn.number <= history.compaction.last_turn
        ):
            yield "summary"
        else:
            yield "gone"
