import json

import pytest

from memory.engines.extractive import ExtractiveEngine, page_notes
from memory.engines.extractive.note_taking import read_turn
from memory.replays.replay import ask, replay
from memory.settings import for_trigger
from memory.state.pages import RawPage
from tests.support.turns import calls, says, turns_of, user

ORDERS = [{"order_id": f"ZX{n}Q", "parts": [{"colour": f"teal{n}"}]} for n in range(100, 400)]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_result_that_is_read_a_page_at_a_time_loses_no_record(monkeypatch, indent):
    monkeypatch.setattr(page_notes, "HUGE_CHARS", 10_000)
    result = json.dumps({"orders": ORDERS}, indent=indent)
    turns = turns_of(user("List the orders."), calls("orders", result), says("Done."), says("Bye."))
    settings, engine = for_trigger(2_000), ExtractiveEngine()
    events = replay(turns, settings, engine).events
    pages = [RawPage.of(event, turns) for event in events if event.kind == "page"]
    notes = page_notes.PageNotes(read_turn)
    noted = {note.text for page in pages for note in notes.on(page)}
    assert len(pages) > 3
    assert {f"order_id: {order['order_id']}" for order in ORDERS} <= noted
    assert "teal257" in ask(turns, settings, events, 3, "colour of ZX257Q", engine).text
