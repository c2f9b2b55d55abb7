import pytest
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.engines.model import ModelEngine
from memory.events import BankUpdate, Intervention
from memory.llm.client import ChatClient
from memory.proactive import bank_at
from memory.replays.calls import Calls
from memory.replays.estimate import estimate
from memory.replays.replay import replay
from memory.settings import BEFORE_CHANGES, PAPER, propose
from memory.text.effects import ToolEffects
from memory.text.tokens import turn_tokens
from tests.support.bookings import booking
from tests.support.corpus import runs_in
from tests.support.memory_model import memory_model, service_turns
from tests.support.model_server import ModelServer
from tests.support.turns import calls, says, turns_of, user

SETTINGS = replace(PAPER, reminders=BEFORE_CHANGES)
READ = calls("get_room", "Room 7")
REFUSED = calls("get_room", "Error: no such floor", error=True, floor=9)


def asked_at(*steps, effects=None):
    turns = turns_of(user("Book a room."), *steps)
    events = replay(turns, SETTINGS, ExtractiveEngine(), effects=effects).events
    return [event.turn for event in events if isinstance(event, Intervention)]


@pytest.mark.parametrize(
    ("steps", "turns"),
    [
        ([READ, calls("book_room", "Booked"), READ], [2]),
        ([calls("bash", "a b", command="ls"), calls("bash", "", command="rm a")], [2]),
        ([says("```bash\nls\n```"), user("a"), says("```bash\nrm a\n```")], [2]),
        ([READ, calls("memory", "Room 7", goal="The room")], []),
        ([REFUSED, READ, REFUSED, READ, READ], [4]),
        ([REFUSED, REFUSED, calls("book_room", "Booked")], [3]),
        ([READ, says("It is room 7.")], [2]),
        ([READ, says("Is room 7 right?"), user("Yes."), says("Good."), user("Bye.")], []),
        ([says("<answer>7</answer>")], [1]),
        ([READ, calls("finish", "")], [2]),
    ],
)
def test_asks_once_before_a_change_or_an_answer_and_after_a_repeated_error(steps, turns):
    assert asked_at(*steps) == turns


def test_the_projects_word_on_a_tool_decides():
    effects = ToolEffects(setting={"get_room": True, "book_room": False})
    assert asked_at(READ, calls("book_room", "Booked"), effects=effects) == [1]


def test_a_bank_kept_in_steps_holds_what_it_would_turn_by_turn():
    turns = booking().turns
    stepped, usual = (replay(turns, each, ExtractiveEngine()).events for each in (SETTINGS, PAPER))

    assert [event.turn for event in stepped if isinstance(event, BankUpdate)] == [9]
    ours, theirs = ([e.content for e in bank_at(events, 9).entries] for events in (stepped, usual))
    assert ours == theirs != []


def test_prompts_cover_every_turn_never_hold_the_action_and_are_rebuilt():
    turns = service_turns(17)
    with ModelServer() as server:
        server.then = memory_model()
        events = replay(turns, SETTINGS, ModelEngine(ChatClient(server.spec()))).events
    first, second, change, answer = (sent["messages"][-1]["content"] for sent in server.requests)

    assert "turns 0 to 8," in first
    assert "turns 9 to 16," in second
    assert all(f"svc-{number:02}x" in first + second + change for number in range(1, 18))
    assert ("restart" in change, "restart" in answer, "Done." in answer) == (False, True, False)
    rebuilt = Calls(turns, SETTINGS, events)
    assert [call.exact for event in events for call in rebuilt.of(event)] == [True] * 4


@pytest.mark.corpus
def test_airline_runs_take_at_most_a_third_of_the_calls():
    runs = [run.turns for run in runs_in("tau-bench")[:50:2]]
    usual = propose([sum(map(turn_tokens, turns[1:])) for turns in runs])

    scheduled = estimate(runs, replace(usual, reminders=BEFORE_CHANGES))

    assert 0 < scheduled.calls * 3 <= estimate(runs, usual).calls
