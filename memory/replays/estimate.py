"""What a replay with a model would cost, worked out without calling one."""

from collections.abc import Sequence
from itertools import zip_longest

from memory.engines.extractive import ExtractiveEngine
from memory.engines.model.prompts import prompt_for
from memory.llm.client import prompt_tokens
from memory.llm.cost import CostEstimate
from memory.replays.replay import replay
from memory.settings import MemorySettings
from memory.state.requests import (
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
)
from memory.text.effects import ToolEffects
from memory.transcript import Turn

TYPICAL_BANK_REPLY = 120
TYPICAL_BANK_STEP = 500
TYPICAL_DECISION = 30


def estimate(
    runs: Sequence[Sequence[Turn]], settings: MemorySettings, effects: Sequence[ToolEffects] = ()
) -> CostEstimate:
    """Replays the runs with the extractive engine, and measures the prompt of every request.
    `effects` has one for each run. Without it, they are guessed."""
    meter = _Meter()
    for turns, known in zip_longest(runs, effects):
        replay(turns, settings, meter, effects=known)
    return meter.total


class _Meter:
    name = "estimate"

    def __init__(self) -> None:
        self.total = CostEstimate()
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
        if isinstance(request, BankRequest):
            written = TYPICAL_BANK_REPLY if request.unbanked == 1 else TYPICAL_BANK_STEP
        elif isinstance(request, InterventionRequest):
            written = TYPICAL_DECISION
        else:
            written = request.max_tokens
        self.total.add(prompt_tokens(prompt_for(request)), written)
