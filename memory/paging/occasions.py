"""What an occasion for a recall is, and what the agent can still read when one arises."""

from functools import cached_property
from typing import NamedTuple

from memory.state.history import History
from memory.state.pages import turn_text
from memory.state.requests import RecallSource
from memory.text.prose import excerpt

QUOTE_LENGTH = 160


class Occasion(NamedTuple):
    intent: str
    sources: tuple[RecallSource, ...]
    """In the order of the run."""


class InView:
    def __init__(self, history: History, cues: str, recalled: str) -> None:
        self.latest = history.turns[-1]
        self.first = max(min(history.first_unpaged, history.next_turn - 2), 1)
        """The first turn that needs no recall: it is in view, or the latest turn answered it."""
        self.notes = f"{cues}\n{recalled}"
        self._turns = history.turns

    @cached_property
    def earlier(self) -> str:
        """The turns between the pages and the latest turn."""
        return "\n".join(map(turn_text, self._turns[self.first : -1]))

    @cached_property
    def results(self) -> str:
        messages = (each for turn in self._turns[self.first :] for each in turn.messages)
        return "\n".join(each.content for each in messages if each.role == "tool")

    @cached_property
    def text(self) -> str:
        return f"{self.notes}\n{self.earlier}\n{turn_text(self.latest)}"


def quoting(who: str, sentence: str) -> str:
    return f"{who} said “{excerpt(sentence.replace('**', ''), QUOTE_LENGTH)}”"
