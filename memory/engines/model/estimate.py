"""What a replay with a model would cost, worked out without calling one."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory.engines.base import (
    BankAnswer,
    BankRequest,
    CueRequest,
    InterventionAnswer,
    InterventionRequest,
    RecallAnswer,
    RecallRequest,
    Request,
    SummaryRequest,
    TextAnswer,
    Watch,
)
from memory.engines.extractive import ExtractiveEngine
from memory.engines.model.client import prompt_tokens
from memory.engines.model.prompts import prompt_for
from memory.replay import replay
from memory.settings import MemorySettings
from memory.transcript import Turn

TYPICAL_BANK_REPLY = 120
TYPICAL_DECISION = 30


@dataclass
class Estimate:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    """A guess: texts as long as they are allowed to be, and no thinking."""
    longest_prompt: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __str__(self) -> str:
        return (
            f"About {self.tokens:,} tokens in {self.calls:,} calls: {self.prompt_tokens:,} read "
            f"and {self.completion_tokens:,} written. Longest prompt: {self.longest_prompt:,}."
        )

    def add(self, read: int, written: int) -> None:
        self.calls += 1
        self.prompt_tokens += read
        self.completion_tokens += written
        self.longest_prompt = max(self.longest_prompt, read)

    def scaled(self, factor: float) -> "Estimate":
        totals = (self.calls, self.prompt_tokens, self.completion_tokens)
        calls, read, written = (round(total * factor) for total in totals)
        return Estimate(calls, read, written, self.longest_prompt)


def estimate(runs: Sequence[Sequence[Turn]], settings: MemorySettings) -> Estimate:
    """Replays the runs with the extractive engine, and measures the prompt of every request."""
    meter = _Meter()
    for turns in runs:
        replay(turns, settings, meter)
    return meter.total


class _Meter:
    name = "estimate"

    def __init__(self) -> None:
        self.total = Estimate()
        self._engine = ExtractiveEngine()

    def cue(self, request: CueRequest) -> TextAnswer:
        self._count(request)
        return self._engine.cue(request)

    def recall(self, request: RecallRequest) -> RecallAnswer:
        self._count(request)
        return self._engine.recall(request)

    def bank(self, request: BankRequest) -> BankAnswer:
        self._count(request)
        return self._engine.bank(request)

    def intervention(self, request: InterventionRequest) -> InterventionAnswer:
        self._count(request)
        return self._engine.intervention(request)

    def summary(self, request: SummaryRequest) -> TextAnswer:
        self._count(request)
        return self._engine.summary(request)

    def _count(self, request: Request) -> None:
        if isinstance(request, Watch):
            written = TYPICAL_BANK_REPLY if isinstance(request, BankRequest) else TYPICAL_DECISION
        else:
            written = request.max_tokens
        self.total.add(prompt_tokens(prompt_for(request)), written)
