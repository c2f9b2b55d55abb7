"""The engine that needs no model: it only ever quotes the run."""

from dataclasses import replace

from memory.engines.extractive.catching_up import current_bank, in_one_step
from memory.engines.extractive.choosing import most_telling
from memory.engines.extractive.cue import write_cue
from memory.engines.extractive.note_taking import read_turn
from memory.engines.extractive.notes import read_back, render
from memory.engines.extractive.page_notes import PageNotes
from memory.engines.extractive.recall import recall_step
from memory.engines.extractive.sources import quote_sources
from memory.engines.extractive.watch import Watcher
from memory.state.requests import (
    BankAnswer,
    BankRequest,
    CueRequest,
    InterventionAnswer,
    InterventionRequest,
    RecallAnswer,
    RecallRequest,
    SummaryRequest,
    TextAnswer,
)


class ExtractiveEngine:
    name = "extractive"

    def __init__(self) -> None:
        self._notes = PageNotes(read_turn)
        self._watcher = Watcher()

    def cue(self, request: CueRequest) -> TextAnswer:
        return write_cue(request)

    def recall(self, request: RecallRequest) -> RecallAnswer:
        if not request.sources:
            return recall_step(request, self._notes.on(request.page))
        last = request.page.turns[-1].number
        read = [source for source in request.sources if source.step.turn <= last]
        return quote_sources(read, request.max_tokens)

    def bank(self, request: BankRequest) -> BankAnswer:
        return in_one_step(request, self._watcher.update_bank)

    def intervention(self, request: InterventionRequest) -> InterventionAnswer:
        if request.unbanked:
            request = replace(request, bank=current_bank(request, self._watcher.update_bank))
        return self._watcher.intervene(request)

    def summary(self, request: SummaryRequest) -> TextAnswer:
        fresh = [note for turn in reversed(request.turns) for note in self._notes.of_turn(turn)]
        chosen = most_telling([*fresh, *read_back(request.summary)], request.max_tokens)
        text = (
            render(chosen, terse=True) or f"Nothing of note up to turn {request.turns[-1].number}."
        )
        return TextAnswer(text, cites=tuple(note.source.turn for note in chosen))
