import pytest
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.events import Page
from memory.paging.cues import HEADING, MISSING_CUE, cue_block
from memory.replays.lens import look
from memory.replays.replay import ask, replay
from memory.settings import PAPER, for_trigger
from memory.state.pages import RawPage, turn_text
from memory.state.requests import CueRequest, EngineError
from memory.text.tokens import estimate_tokens, turn_tokens
from tests.support.long_runs import WatchedEngine
from tests.support.memory_model import service_turns
from tests.support.turns import calls, says, turns_of, user

TURNS = service_turns()


def pages_of(turns, settings, engine=None):
    events = replay(turns, settings, engine or ExtractiveEngine()).events
    return [event for event in events if isinstance(event, Page)]


def test_the_trigger_must_be_exceeded_and_the_paper_keeps_no_tail():
    size = sum(map(turn_tokens, TURNS[1:5]))
    settings = replace(PAPER, trigger_tokens=size, page_tokens=size // 2)

    first, *_ = pages = pages_of(TURNS[:7], settings)

    assert (first.turn, first.first_turn, pages[-1].last_turn) == (6, 1, 5)
    assert len(pages) == 3
    assert look(TURNS, 6, settings).fates == ("kept", *["cue"] * 5)


def test_a_tail_keeps_the_latest_turns_in_view():
    assert all(page.last_turn < page.turn - 1 for page in pages_of(TURNS, for_trigger(400)))


def test_a_cue_is_written_from_its_page_alone():
    engine = WatchedEngine()

    pages = pages_of(TURNS, for_trigger(400), engine)

    assert [r.page for r in engine.asked(CueRequest)] == [RawPage.of(p, TURNS) for p in pages]


@pytest.mark.parametrize("filler", ["a line of the log\n", "x", "请检查缓存。"])
def test_an_oversized_turn_is_split_and_a_value_in_its_middle_can_be_recalled(filler):
    log = f"{filler * 2_000}\nThe vault code is QX-4471.\n{filler * 2_000}"
    turns = turns_of(user("Go."), calls("read", log), says("Read."), says("Done."))
    settings = for_trigger(300, 300)

    pages = pages_of(turns, settings)

    assert len(pages) > 2
    assert "".join(turn_text(turns[1])[slice(*page.span)] for page in pages) == turn_text(turns[1])
    assert max(page.tokens for page in pages) <= 300
    assert "QX-4471" in ask(turns, settings, pages, 3, "vault code", ExtractiveEngine()).text


def test_when_cues_outgrow_their_room_the_oldest_shrink_first_and_no_page_goes_unmentioned():
    pages = [
        Page(turn=n + 1, number=n, first_turn=n, last_turn=n, tokens=9, cue=f"Turn {n}\nfact {n}")
        for n in range(1, 31)
    ]

    roomy, tight = (cue_block(pages, tokens, estimate_tokens) for tokens in (380, 80))

    assert "fact 30" in roomy
    assert "Page 1: Turn 1\nPage 2" in roomy
    assert tight.startswith(f"{HEADING}\nPages 1-")
    assert estimate_tokens(tight) <= 80


def test_a_page_whose_cue_failed_is_kept_and_says_so():
    pages = pages_of(TURNS, for_trigger(400), WatchedEngine(cue=EngineError("timeout")))

    assert f"Page 1: {MISSING_CUE}" in cue_block(pages, 1_000, estimate_tokens)
