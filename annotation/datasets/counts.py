"""The counts that describe a dataset, gathered as its rows go by."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil

from annotation.datasets.examples import Example, LabelReference
from annotation.datasets.trainers.base import Limits
from memory.llm.call_text import to_json
from memory.text.tokens import estimate_tokens, message_tokens
from memory.transcript import Message

SHORTEST_BUCKET = 256
HEADROOM = 1.3
"""Lengths are estimates, and a chat template adds words of its own."""


def measure(example: Example) -> Limits:
    prompt = _tokens(example.prompt) + estimate_tokens(to_json(example.tools or ()))
    reply = max(_tokens(example.reply), _tokens(example.rejected))
    return Limits(prompt + reply, prompt, reply)


def _tokens(messages: Iterable[Message]) -> int:
    return sum(map(message_tokens, messages))


@dataclass
class DatasetCounts:
    rows: Counter[str] = field(default_factory=Counter)
    """By split."""
    tasks: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    runs: set[int] = field(default_factory=set)
    calls: Counter[str] = field(default_factory=Counter)
    authors: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    lengths: Counter[int] = field(default_factory=Counter)
    """Rows by the smallest power of two that holds their tokens."""
    longest: Limits = field(default_factory=lambda: Limits(0, 0, 0))
    labels: set[LabelReference] = field(default_factory=set)
    undesirable: int = 0
    scrubbed: int = 0

    def add(self, example: Example, size: Limits) -> None:
        source, split = example.source, example.split
        self.rows[split] += 1
        self.tasks[split].add(source.task)
        self.runs.add(source.run)
        self.calls[source.call] += 1
        self.authors["model, accepted by a person" if source.accepted_by else source.author] += 1
        self.flags.update(source.flags)
        self.labels.update(source.labels)
        self.undesirable += not example.desirable
        self.lengths[max(SHORTEST_BUCKET, 1 << (size.row - 1).bit_length())] += 1
        self.longest = Limits(*map(max, self.longest, size))

    def add_label(self, run: int, kind: str, origin: str) -> None:
        self.runs.add(run)
        self.rows["labels"] += 1
        self.calls[kind] += 1
        self.authors[origin] += 1

    @property
    def limits(self) -> Limits:
        return Limits(*(ceil((tokens * HEADROOM + 64) / 256) * 256 for tokens in self.longest))
