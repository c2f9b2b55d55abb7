"""What memory would have done in a recorded run, and a reviewer's own questions to it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memory.core import Memory
from memory.errors import Refused
from memory.events import AnyEvent, Failure, Recall
from memory.llm.faults import Pending
from memory.paging.blockers import final_answer
from memory.paging.recall import RecallQuery, fold, pages_before, search_pages
from memory.progress import Progress, no_progress
from memory.replays.looking_ahead import LookingAhead
from memory.settings import MemorySettings
from memory.state.context import Context
from memory.state.history import History
from memory.state.requests import Engine
from memory.text.effects import ToolEffects
from memory.transcript import Turn

MAX_INTENT_LENGTH = 2_000
ASKED_TOKENS = 600


class Replayed(NamedTuple):
    events: tuple[AnyEvent, ...]
    context_sizes: tuple[int, ...]
    """By turn: the size of what followed turn 0 when the agent took that turn."""


def contexts(memory: Memory, turns: Sequence[Turn]) -> Iterator[tuple[Turn, Context]]:
    """Drive a new memory through a run. Gives each turn after 0, with the context before it."""
    for turn in turns:
        if turn.number:
            memory.foresee(turn)
            yield turn, memory.prepare()
            if (text := final_answer(turn)) is not None:
                memory.check_answer(text)
        memory.observe(turn)


def replay(
    turns: Sequence[Turn],
    settings: MemorySettings,
    engine: Engine,
    progress: Progress = no_progress,
    effects: ToolEffects | None = None,
) -> Replayed:
    """With request files, raises `Pending` once every call that can be made has been."""
    ahead = LookingAhead(engine)
    memory = Memory(settings, ahead, effects)
    sizes = [0] if turns else []
    for _, context in contexts(memory, turns):
        ahead.end_turn()
        if not ahead.awaited:
            sizes.append(context.tokens)
        progress(len(sizes), len(turns))
    if ahead.awaited:
        raise Pending
    return Replayed(tuple(memory.history.events), tuple(sizes))


def check_turn(turns: Sequence[Turn], turn: int) -> None:
    """Refuse a turn that nothing can stand before. One past the last means the run's end."""
    if not 0 <= turn <= len(turns):
        raise Refused(f"This run has no turn {turn}. Choose from 0 to {len(turns) - 1}.")


def ask(
    turns: Sequence[Turn],
    settings: MemorySettings,
    events: Iterable[AnyEvent],
    turn: int,
    intent: str,
    engine: Engine,
) -> Recall | Failure:
    """Answer any intent from all that came before `turn`, whether or not it had been paged."""
    check_turn(turns, turn)
    if not turn:
        raise Refused(
            "Nothing comes before turn 0, so there is nothing to recall. Ask at a later turn."
        )
    if not (intent := intent.strip()):
        raise Refused("The intent is empty. Say what should be recalled.")
    if len(intent) > MAX_INTENT_LENGTH:
        raise Refused(f"The intent is too long. Keep it to {MAX_INTENT_LENGTH:,} characters.")
    history = History.before(turn, turns, settings, events)
    pages = search_pages(intent, pages_before(history, turn))
    return fold(history, engine, RecallQuery(intent, pages, ASKED_TOKENS))
