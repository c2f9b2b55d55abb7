import pytest
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.events import Failure, Intervention
from memory.replays.rebuild import walk
from memory.replays.replay import contexts, replay
from memory.settings import for_trigger
from memory.state.requests import EngineError
from tests.support.bookings import booking
from tests.support.long_runs import WatchedEngine
from tests.support.turns import calls

TURNS = booking().turns
SMALL = for_trigger(400)


def memory_before(turn, engine=None):
    memory = Memory(SMALL, engine or ExtractiveEngine())
    list(contexts(memory, TURNS[:turn]))
    return memory


def test_turns_must_come_in_order_and_the_opening_first():
    memory = Memory(SMALL, ExtractiveEngine())
    with pytest.raises(ValueError, match="observe turn 0"):
        memory.prepare()
    with pytest.raises(ValueError, match="expects turn 0, not 1"):
        memory.observe(TURNS[1])


def test_preparing_twice_asks_the_engine_once_and_delivers_events_once():
    engine = WatchedEngine()
    memory = memory_before(13, engine)
    first = memory.prepare()
    asked = len(engine.requests)

    second = memory.prepare()

    assert second.messages == first.messages
    assert len(engine.requests) == asked
    assert first.events
    assert not second.events


def test_a_fork_and_its_parent_do_not_see_each_others_turns():
    memory = memory_before(6)
    fork = memory.fork()
    other = calls("get_room", '{"room_id": "ZZ9999"}' + " " * 3_000, floor=99)

    list(contexts(fork, [replace(TURNS[6], messages=tuple(other)), *TURNS[7:]]))
    list(contexts(memory, TURNS[6:]))

    assert tuple(memory.history.events) == replay(TURNS, SMALL, ExtractiveEngine()).events
    assert fork.history.pages != memory.history.pages


def test_a_given_reminder_stands_in_for_the_engines_on_one_fork_only():
    memory = memory_before(5)
    fork = memory.fork()

    reminded = fork.prepare("The card holds only 35.")

    assert "The card holds only 35." in reminded.messages[-1].content
    assert reminded.events[0] == Intervention(turn=5, text="The card holds only 35.")
    assert not memory.prepare().reminder


def test_a_memory_resumed_from_stored_events_goes_on_without_asking_again():
    events = replay(TURNS, SMALL, ExtractiveEngine()).events
    engine = WatchedEngine()

    resumed = Memory.resume(SMALL, engine, TURNS[:13], events)

    assert resumed.prepare().messages == memory_before(13).prepare().messages
    assert not engine.requests


def test_no_request_holds_a_turn_from_the_future():
    engine = WatchedEngine()
    for turn, _ in contexts(Memory(SMALL, engine), TURNS):
        for request in engine.requests:
            seen = request.page.turns if hasattr(request, "page") else request.recent
            assert all(each.number < turn.number for each in seen)
        assert engine.requests
        engine.requests.clear()


def test_the_requests_behind_a_replay_are_rebuilt_exactly_from_its_events():
    engine = WatchedEngine()
    events = replay(TURNS, SMALL, engine).events

    rebuilt = [each.request for _, exchanges in walk(TURNS, SMALL, events) for each in exchanges]

    assert len({type(request) for request in rebuilt}) >= 3
    assert all(request in engine.requests for request in rebuilt)


@pytest.mark.parametrize("stage", ["cue", "bank", "intervention"])
def test_a_failed_call_is_an_error_on_the_timeline_and_the_replay_goes_on(stage):
    replayed = replay(TURNS, SMALL, WatchedEngine(**{stage: EngineError("empty reply")}))

    failures = {(e.stage, e.reason) for e in replayed.events if isinstance(e, Failure)}
    assert failures == {(stage, "empty reply")}
    assert any(isinstance(e, Intervention) for e in replayed.events) == (stage != "intervention")
    assert len(replayed.context_sizes) == len(TURNS)
