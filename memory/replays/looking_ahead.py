"""With request files, finds every call of a replay that can go out in the same round."""

from collections.abc import Callable
from typing import TypeVar

from memory.llm.faults import Pending
from memory.state.requests import (
    BankAnswer,
    BankRequest,
    CueRequest,
    Engine,
    EngineError,
    InterventionAnswer,
    InterventionRequest,
    RecallAnswer,
    RecallRequest,
    SummaryRequest,
    TextAnswer,
)

Asked = TypeVar("Asked")
Answered = TypeVar("Answered")

DEPENDS_ON = {
    "bank": {"bank"},
    "intervention": {"bank", "intervention"},
    "cue": {"earlier cue"},
    "recall": {"cue", "recall"},
    "summary": {"summary"},
}
"""The earlier answers that shape each prompt. The size of cues decides where later pages end."""


class LookingAhead:
    """Passes a call that awaits its reply off as a failure, so that memory carries on to the calls
    that do not depend on it. Once anything is `awaited`, the events must not be kept."""

    def __init__(self, engine: Engine) -> None:
        self.awaited: set[str] = set()
        self._engine = engine

    @property
    def name(self) -> str:
        return self._engine.name

    def end_turn(self) -> None:
        if "cue" in self.awaited:
            self.awaited.add("earlier cue")

    def cue(self, request: CueRequest) -> TextAnswer:
        return self._ask("cue", self._engine.cue, request)

    def recall(self, request: RecallRequest) -> RecallAnswer:
        return self._ask("recall", self._engine.recall, request)

    def bank(self, request: BankRequest) -> BankAnswer:
        return self._ask("bank", self._engine.bank, request)

    def intervention(self, request: InterventionRequest) -> InterventionAnswer:
        return self._ask("intervention", self._engine.intervention, request)

    def summary(self, request: SummaryRequest) -> TextAnswer:
        return self._ask("summary", self._engine.summary, request)

    def _ask(self, stage: str, call: Callable[[Asked], Answered], request: Asked) -> Answered:
        if not DEPENDS_ON[stage] & self.awaited:
            try:
                return call(request)
            except Pending:
                self.awaited.add(stage)
        raise EngineError("The reply has not come yet.")
