"""The one memory that replays, the gateway and rollouts all drive, a turn at a time."""

from collections.abc import Iterable, Sequence
from copy import copy

import msgspec

from memory.events import AnyEvent, Blocker, Failure, Intervention, Recall
from memory.paging import blockers
from memory.paging.recall import RecallQuery, answer, find_pages, search_pages
from memory.paging.tool import MAX_PAGES
from memory.policies import find_policy
from memory.proactive.agent import framed, has_decided, intervene, remind
from memory.proactive.schedule import changes_something, is_final
from memory.settings import BEFORE_CHANGES, MemorySettings
from memory.state.context import Context
from memory.state.history import History
from memory.state.requests import Engine
from memory.text.effects import ToolEffects
from memory.text.tokens import MESSAGE_OVERHEAD
from memory.transcript import Message, Turn


class _Saved(msgspec.Struct, frozen=True):
    settings: MemorySettings
    turns: list[Turn]
    events: list[AnyEvent]
    delivered: int
    reminder: str | None


class Memory:
    """Observe turn 0. Then, for each turn: `prepare`, let the agent reply, and `observe` the turn.
    If memory `holds_back` the reply, prepare again and ask the agent again."""

    def __init__(
        self, settings: MemorySettings, engine: Engine, effects: ToolEffects | None = None
    ) -> None:
        settings.check()
        self.settings = settings
        self.effects = effects or ToolEffects()
        self._delivered = 0
        self._reminder: str | None = None
        self._attach(History(settings), engine)

    def _attach(self, history: History, engine: Engine) -> None:
        self.history = history
        self.engine = engine
        self._policy = find_policy(self.settings.policy)(history, engine)
        self._context: Context | None = None

    def observe(self, turn: Turn) -> None:
        """Take in the next turn, complete with its results."""
        if turn.number != self.history.next_turn:
            raise ValueError(f"Memory expects turn {self.history.next_turn}, not {turn.number}.")
        self.history.turns.append(turn.seen)
        self._reminder = self._context = None

    def prepare(self, reminder: str | None = None) -> Context:
        """The context for the next turn. Asking again gives the same messages and no new call.

        A `reminder` that is given, or an empty one for silence, stands in for the engine's.
        """
        history, window = self.history, self.settings.window_tokens
        if reminder is not None:
            history.record(Intervention(turn=history.next_turn, text=reminder or None))
            self._reminder, self._context = reminder, None
        note = self._note()
        note_tokens = self._policy.note_tokens(note)
        view = self._context.view if self._context else self._policy.view(window - note_tokens)
        tokens = view.tokens + note_tokens
        self._context = Context(history.turns[0], view, note, tokens, self.new_events())
        return self._context

    @property
    def may_hold_back(self) -> bool:
        """Whether the reply to the prepared context must wait for `holds_back`. Once in a turn."""
        return self.settings.reminders == BEFORE_CHANGES and not has_decided(self.history)

    def holds_back(self, reply: Message) -> bool:
        """True if the agent is to be reminded before it acts so. The engine never sees `reply`."""
        return self._review(reply, held_back=reply.text)

    def foresee(self, turn: Turn) -> None:
        """For a recorded turn, before `prepare` or `skip`: remind where a live memory would."""
        if turn.messages and not turn.is_rewound:
            self._review(turn.messages[0], held_back="")

    def _review(self, reply: Message, held_back: str) -> bool:
        history = self.history
        self._decide()
        if not self.may_hold_back:
            return False
        if not (changes_something(reply, self.effects) or is_final(reply, history.turns[-1])):
            return False
        if reminder := remind(history, self.engine, held_back):
            self._reminder, self._context = reminder, None
        return bool(reminder)

    def skip(self) -> None:
        """In place of `prepare`, where the context is not wanted. Later contexts are the same."""
        self._policy.skip(self.settings.window_tokens - self._policy.note_tokens(self._note()))

    def _note(self) -> str:
        """The reminder for the next turn, framed. It never takes more than half the window."""
        room = self.settings.window_tokens // 2 - MESSAGE_OVERHEAD
        return framed(self._decide(), room, self.history.count)

    def _decide(self) -> str:
        if not self.history.turns:
            raise ValueError("Memory must observe turn 0 before it can prepare a context.")
        if self._reminder is None:
            self._reminder = intervene(self.history, self.engine)
        return self._reminder

    def new_events(self) -> tuple[AnyEvent, ...]:
        """The events that no context or earlier call has carried, recalls and blockers included."""
        events = tuple(self.history.events[self._delivered :])
        self._delivered += len(events)
        return events

    def recall(self, intent: str, pages: Sequence[int] | None = None) -> Recall | Failure:
        """Answer the agent's call to the memory tool, from the pages that it chose or that match.

        The caller gives the answer to the agent, as the call's result.
        """
        history, settings = self.history, self.settings
        made = range(1, len(history.pages) + 1)
        numbers = [number for number in dict.fromkeys(pages or ()) if number in made][:MAX_PAGES]
        outcome: Recall | Failure
        if settings.recall == "off" or not made:
            reason = "There are no pages yet." if not made else "Recalls are switched off."
            outcome = Failure(turn=history.next_turn, stage="recall", reason=reason)
        elif pages and not numbers:
            reason = f"There is no such page. Choose from 1 to {len(made)}."
            outcome = Failure(turn=history.next_turn, stage="recall", reason=reason)
        else:
            found = find_pages(history, history.next_turn, numbers or made)
            chosen = found if numbers else search_pages(intent, found)
            tokens = min(settings.recall_tokens, settings.window_tokens // 2)
            if settings.recall in ("raw", "recent"):  # Whole pages need all the room there is.
                tokens = max(tokens, settings.window_tokens - settings.trigger_tokens)
            outcome = answer(history, self.engine, RecallQuery(intent, chosen, tokens))
        history.record(outcome)
        return outcome

    def check_answer(self, text: str) -> Blocker | None:
        """Check the final answer that the agent is giving, before its turn is observed."""
        blocker = blockers.check_answer(self.history, text, self.history.next_turn)
        if blocker:
            self.history.record(blocker)
        return blocker

    def fork(self, engine: Engine | None = None) -> "Memory":
        """An independent memory in the same state, with another engine if one is given."""
        twin = copy(self)
        twin._attach(self.history.fork(), engine or self.engine)
        twin._context = self._context
        return twin

    def save(self) -> bytes:
        history = self.history
        return msgspec.json.encode(
            _Saved(self.settings, history.turns, history.events, self._delivered, self._reminder)
        )

    @classmethod
    def load(cls, data: bytes, engine: Engine) -> "Memory":
        saved = msgspec.json.decode(data, type=_Saved)
        memory = cls.resume(saved.settings, engine, saved.turns, saved.events)
        memory._delivered, memory._reminder = saved.delivered, saved.reminder
        return memory

    @classmethod
    def resume(
        cls,
        settings: MemorySettings,
        engine: Engine,
        turns: Sequence[Turn],
        events: Iterable[AnyEvent],
        effects: ToolEffects | None = None,
    ) -> "Memory":
        """A memory that has observed these turns, made from stored events and with no call.
        Events that stand after the next turn are left out."""
        memory = cls(settings, engine, effects)
        history = History.before(len(turns), turns, settings, events)
        memory._attach(history, engine)
        memory._delivered = len(history.events)
        for event in history.events:
            if isinstance(event, Intervention) and event.turn == len(turns):
                memory._reminder = event.text or ""
        return memory
