"""The memory agent's bank, and the four operations that change it."""

from collections.abc import Iterable
from hashlib import blake2s

from msgspec import Struct
from msgspec.structs import replace

from memory.events import BankOperation, BankUpdate, Event, Layer
from memory.text.relevance import best_matches

MAX_CONTENT_LENGTH = 2_000
SHOWN_WHOLE = 50
SHOWN_PER_LAYER = 20
LAYERS: dict[str, Layer] = {"save_knowledge": "knowledge", "save_procedural": "procedural"}


class Entry(Struct, frozen=True):
    id: str
    layer: Layer
    content: str
    turn: int
    """The entry was saved just before this turn."""
    cites: tuple[int, ...] = ()


class Bank(Struct, frozen=True):
    status: str = ""
    """The memory agent's private note on progress. The acting agent never sees it."""
    entries: tuple[Entry, ...] = ()
    """Oldest first."""

    @property
    def knowledge(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.layer == "knowledge")

    @property
    def procedural(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.layer == "procedural")

    def after(self, update: BankUpdate) -> "Bank":
        status, entries = self.status, self.entries
        for operation in update.operations:
            if operation.error:
                continue
            if operation.action == "update_status":
                status = operation.content
            elif operation.action == "delete":
                entries = tuple(entry for entry in entries if entry.id != operation.entry_id)
            else:
                layer, cites = LAYERS[operation.action], operation.cites
                entries += (
                    Entry(operation.entry_id, layer, operation.content, update.turn, cites),
                )
        return Bank(status, entries)

    def settle(self, operations: Iterable[BankOperation], turn: int) -> tuple[BankOperation, ...]:
        """Give new entries their ids, and mark the operations that can change nothing."""
        settled: list[BankOperation] = []
        for position, operation in enumerate(operations):
            if operation.action == "delete":
                gone = (done.entry_id for done in settled if done.action == "delete")
                if operation.entry_id in gone or not self.get(operation.entry_id):
                    operation = replace(operation, error="There is no entry with this id.")
            elif not operation.content.strip():
                operation = replace(operation, error="The content is empty.")
            else:
                entry_id = _entry_id(turn, position) if operation.action in LAYERS else ""
                content = operation.content[:MAX_CONTENT_LENGTH]
                operation = replace(operation, content=content, entry_id=entry_id)
            settled.append(operation)
        return tuple(settled)

    def get(self, entry_id: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == entry_id), None)

    def shown_for(self, query: str) -> "Bank":
        """The part that goes in a prompt: all of a small bank, the best matches of a large one."""
        if len(self.entries) <= SHOWN_WHOLE:
            return self
        shown = {
            layer[index].id
            for layer in (self.knowledge, self.procedural)
            for index in best_matches(query, [entry.content for entry in layer])[:SHOWN_PER_LAYER]
        }
        return Bank(self.status, tuple(entry for entry in self.entries if entry.id in shown))


def _entry_id(turn: int, position: int) -> str:
    """Looks random, as the paper's ids do, but is the same in every replay."""
    return blake2s(f"{turn}/{position}".encode(), digest_size=4).hexdigest()


def bank_at(events: Iterable[Event], turn: int) -> Bank:
    """The bank as it stood when the intervention before `turn` was decided."""
    bank = Bank()
    for event in events:
        if isinstance(event, BankUpdate) and event.turn <= turn:
            bank = bank.after(event)
    return bank
