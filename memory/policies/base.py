"""What a policy is, and the view of the latest turns that most of them build on."""

from functools import lru_cache
from typing import ClassVar

from memory.policies.shorten import shorten_turn
from memory.state.context import View
from memory.state.history import History
from memory.state.requests import Engine
from memory.text.tokens import MESSAGE_OVERHEAD, first_lines, turn_tokens


class Policy:
    """Decides what the agent sees. Whatever must outlive a save or a fork is an event in the
    history; a policy's own attributes are only caches."""

    title: ClassVar[str]

    def __init__(self, history: History, engine: Engine) -> None:
        self.history = history
        self.settings = history.settings
        self.engine = engine
        self._count_note = lru_cache(maxsize=8)(history.count)  # A note stays for many turns.

    def view(self, room: int) -> View:
        """The view before the next turn, in at most `room` tokens. Called once for each turn."""
        raise NotImplementedError

    def skip(self, room: int) -> None:
        """In place of `view`, at a turn that nobody looks at: do only what later views rest on."""

    def headed(self, heading: str, text: str, room: int) -> str:
        """A note of the heading and as many lines as fit. Empty if the heading would be alone."""
        count = self.history.count
        lines = first_lines(text, room - MESSAGE_OVERHEAD - count(heading) - 2, count)
        note = f"{heading}\n{lines}"
        return note if lines and self.note_tokens(note) <= room else ""

    def note_tokens(self, note: str) -> int:
        return self._count_note(note) + MESSAGE_OVERHEAD if note else 0

    def has_room_for(self, notice: str, room: int) -> bool:
        """Never with `fill_window`, where contexts are only measured and no agent reads them."""
        return not self.settings.fill_window and self.note_tokens(notice) * 10 <= room

    def latest(self, room: int, floor: int = 1, head: str = "", foot: str = "") -> View:
        """The notes and the latest turns that fit, back to `floor` at most. The room that is
        left goes to a shortened copy of the turn before them."""
        history = self.history
        notes = self.note_tokens(head) + self.note_tokens(foot)
        first = history.first_fitting(room - notes, floor)
        turns, tokens = history.turns[first:], history.tokens(first) + notes
        if first > floor and (
            short := shorten_turn(history.turns[first - 1], room - tokens, history.count)
        ):
            return View([short, *turns], tokens + turn_tokens(short, history.count), head, foot)
        return View(turns, tokens, head, foot)

    def budget(self, room: int) -> int:
        """The room for a policy that stays under the trigger, unless it is to fill the window."""
        return room if self.settings.fill_window else min(room, self.settings.trigger_tokens)

    def floor(self, first_kept: int) -> int:
        """The earliest turn to show, when those before `first_kept` have left. With a tail, the
        agent sees at least part of the latest turn, however long that is."""
        if self.settings.fill_window:
            return 1
        latest = max(self.history.next_turn - 1, 1)
        return min(first_kept, latest) if self.settings.tail_tokens else first_kept
