"""What the rules look at: the recent turns, each read once, and the bank sorted by topic."""

from functools import cached_property
from typing import NamedTuple

from memory.events import BankOperation, Forgetting
from memory.state.bank import Bank, Entry
from memory.text import prose
from memory.text.code import GAP
from memory.text.identity_cache import IdentityCache
from memory.text.relevance import vocabulary
from memory.text.statements import sentences
from memory.text.steps import Step, steps_of
from memory.transcript import Turn

MAX_INSTRUCTIONS = 40_000
TOPICS = {
    # An entry opens with its topic. Each has its layer, and how many of it the bank keeps.
    "Rule": ("knowledge", 16),
    "Requirement": ("knowledge", 10),
    "Deliverable": ("knowledge", 3),
    "Record": ("knowledge", 10),
    "Changed": ("procedural", 10),
    "Failed": ("procedural", 8),
    "Repeated": ("procedural", 3),
    "Diagnosis": ("procedural", 1),
    "Ruled out": ("procedural", 5),
    "Unconfirmed": ("procedural", 3),
}


class ParsedTurn:
    """One turn, taken apart as far as the rules ask."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.number = turn.number
        self.said = prose.said(turn)
        self.spoken = f"{prose.thought(turn)}\n{self.said}".strip()
        self.heard = prose.heard(turn)
        self.steps: list[Step] = list(steps_of(turn))

    @cached_property
    def acted(self) -> str:
        """The calls' arguments."""
        return "\n".join(step.command or step.call.arguments_text for step in self.steps)

    @cached_property
    def instructions(self) -> str:
        given = (message.content for message in self.turn.messages if message.role == "system")
        return "\n".join(given)[:MAX_INSTRUCTIONS]

    @cached_property
    def said_words(self) -> set[str]:
        return vocabulary(self.said)

    @cached_property
    def heard_sentences(self) -> list[str]:
        return sentences(self.heard)


class Reminder(NamedTuple):
    forgetting: Forgetting
    text: str
    grounds: tuple[Entry, ...]
    """The first entry is what the reminder is about. It is brought up only once."""


def by_topic(bank: Bank) -> dict[str, list[Entry]]:
    topics: dict[str, list[Entry]] = {}
    for entry in bank.entries:
        topics.setdefault(entry.content.partition(": ")[0], []).append(entry)
    return topics


class Scene:
    _sorted = IdentityCache(by_topic, capacity=32)

    def __init__(self, opening: ParsedTurn, recent: list[ParsedTurn], bank: Bank) -> None:
        self.opening = opening
        self.recent = recent
        self.latest = recent[-1] if recent else opening
        self.bank = bank
        self.operations: list[BankOperation] = []
        self._topics = dict(self._sorted(bank))

    def entries(self, topic: str) -> list[Entry]:
        """Oldest first."""
        return self._topics.get(topic, [])

    def save(self, topic: str, text: str, cites: tuple[int, ...] = ()) -> None:
        """Save an entry, unless it is there already. A full topic loses its oldest."""
        content, (layer, capacity) = f"{topic}: {text}", TOPICS[topic]
        new = [each.content for each in self.operations if each.content.startswith(f"{topic}: ")]
        kept = self.entries(topic)
        if content in new or len(new) == capacity or any(e.content == content for e in kept):
            return
        if len(kept) + len(new) >= capacity:
            self.delete(kept[0])
        self.operations.append(
            BankOperation(
                "save_knowledge" if layer == "knowledge" else "save_procedural",
                content,
                cites=cites or (self.latest.number,),
            )
        )

    def delete(self, entry: Entry) -> None:
        topic = entry.content.partition(": ")[0]
        self._topics[topic] = [kept for kept in self._topics[topic] if kept is not entry]
        self.operations.append(BankOperation("delete", entry_id=entry.id))

    def age(self, entry: Entry) -> int:
        """How many turns have passed since the last one that an entry came from."""
        return self.latest.number - max(entry.cites, default=entry.turn - 1)


def body(entry: Entry) -> str:
    return entry.content.partition(": ")[2]


def verbatim(text: str, limit: int) -> str:
    """The start of the first line, with its spacing as it was."""
    text = text.strip()
    line = text[:limit].partition("\n")[0]
    return line if len(line) == len(text) else f"{line}{GAP}"


def cited(entry: Entry) -> str:
    return f"[turn {entry.cites[-1]}]" if entry.cites else ""
