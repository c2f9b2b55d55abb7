"""The engine that needs no model: it only ever quotes the run."""

from bisect import bisect_left
from dataclasses import replace

from memory.engines.extractive.catching_up import current_bank, in_one_step
from memory.engines.extractive.choosing import most_telling
from memory.engines.extractive.cue import write_cue
from memory.engines.extractive.note_taking import read_turn
from memory.engines.extractive.notes import Note, read_back, render
from memory.engines.extractive.recall import recall_step
from memory.engines.extractive.watch import Watcher
from memory.state.pages import RawPage, turn_text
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
from memory.text.identity_cache import IdentityCache
from memory.transcript import Turn

NEAR = 2_000
FAR_LOOKS = 200
"""A note is looked for near the one before it, and only so often in all the rest of the turn."""


class ExtractiveEngine:
    name = "extractive"

    def __init__(self) -> None:
        self._notes = IdentityCache(read_turn)
        self._watcher = Watcher()
        self._offsets = IdentityCache(self._locate_notes)

    def cue(self, request: CueRequest) -> TextAnswer:
        return write_cue(request, self._notes_on(request.page))

    def recall(self, request: RecallRequest) -> RecallAnswer:
        return recall_step(request, self._notes_on(request.page))

    def bank(self, request: BankRequest) -> BankAnswer:
        return in_one_step(request, self._watcher.update_bank)

    def intervention(self, request: InterventionRequest) -> InterventionAnswer:
        if request.unbanked:
            request = replace(request, bank=current_bank(request, self._watcher.update_bank))
        return self._watcher.intervene(request)

    def summary(self, request: SummaryRequest) -> TextAnswer:
        fresh = [note for turn in reversed(request.turns) for note in self._notes(turn)]
        chosen = most_telling([*fresh, *read_back(request.summary)], request.max_tokens, terse=True)
        text = render(chosen) or f"Nothing of note up to turn {request.turns[-1].number}."
        return TextAnswer(text, cites=tuple(note.source.turn for note in chosen))

    def _notes_on(self, page: RawPage) -> list[Note]:
        if page.span is None:
            return [note for turn in page.turns for note in self._notes(turn)]
        offsets = self._offsets(page.turns[0])
        start, end = (bisect_left(offsets, offset) for offset in page.span)
        return self._notes(page.turns[0])[start:end]

    def _locate_notes(self, turn: Turn) -> list[int]:
        """Where each note starts in the turn's page text, as near as its words can be found."""
        text, offset, offsets, far_looks = turn_text(turn), 0, [], FAR_LOOKS
        for note in self._notes(turn):
            quote = (note.quote or note.text)[:40].partition('"')[0]
            found = text.find(quote, offset, offset + NEAR)
            if found < 0 and far_looks and len(quote) > 12:
                found, far_looks = text.find(quote, offset), far_looks - 1
            offset = max(offset, found)
            offsets.append(offset)
        return offsets
