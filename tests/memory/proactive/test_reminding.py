import pytest
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.errors import Refused
from memory.events import BankOperation, BankUpdate, Intervention
from memory.proactive import Entry, bank_at
from memory.proactive.retrieval import retrieve
from memory.replays.replay import contexts, replay
from memory.settings import PAPER, REMINDER_MODES
from memory.state.requests import BankAnswer, InterventionAnswer, InterventionRequest
from tests.support.bookings import booking
from tests.support.long_runs import WatchedEngine

TURNS = booking().turns


@pytest.fixture(autouse=True)
def _bm25_alone(monkeypatch):
    monkeypatch.setenv("CUEBOOK_EMBEDDINGS", "")


def under(mode, engine=None):
    events = replay(TURNS, replace(PAPER, reminders=mode), engine or ExtractiveEngine()).events
    return events, [event for event in events if isinstance(event, Intervention)]


def test_each_turn_gets_one_decision_and_a_reminder_is_grounded_in_the_bank():
    events, decisions = under("selective")

    (reminder,) = [decision for decision in decisions if decision.text]
    assert [decision.turn for decision in decisions] == list(range(1, len(TURNS)))
    assert (reminder.turn, reminder.forgetting, reminder.cites) == (13, "repeat", (11, 12))
    assert "balance too low" in bank_at(events, 13).get(reminder.entries[0]).content


def test_the_decision_sees_this_turns_bank_and_eight_turns():
    engine = WatchedEngine()

    events, _ = under("selective", engine)

    last = engine.asked(InterventionRequest)[-1]
    assert last.bank == bank_at(events, 13) != bank_at(events, 12)
    assert last.recent == TURNS[5:13]


def test_a_reminder_is_in_one_context_only():
    engine = WatchedEngine(intervention=InterventionAnswer("Mind the balance."))

    *_, (_, last) = contexts(Memory(PAPER, engine), TURNS)

    assert ["Mind the balance." in m.content for m in last.messages].count(True) == 1
    assert last.messages[-1].from_harness


def test_grounds_and_citations_that_do_not_exist_are_dropped():
    answer = InterventionAnswer("Mind it.", entries=("nonesuch",), cites=(0, 99, -1))

    first = under("selective", WatchedEngine(intervention=answer))[1][0]

    assert (first.entries, first.cites) == ((), (0,))


@pytest.mark.parametrize("mode", REMINDER_MODES)
def test_the_private_status_never_reaches_the_agent(mode):
    operations = (
        BankOperation("update_status", "secret room"),
        BankOperation("save_knowledge", "room"),
    )
    memory = Memory(replace(PAPER, reminders=mode), WatchedEngine(bank=BankAnswer(operations)))

    for _, context in contexts(memory, TURNS):
        assert not any("secret" in message.text for message in context.messages)


def test_the_whole_bank_ablation_shows_every_entry_and_asks_for_no_judgement():
    engine = WatchedEngine()

    events, decisions = under("whole-bank", engine)

    assert not engine.asked(InterventionRequest)
    for decision in decisions[1:]:
        entries = bank_at(events, decision.turn).entries
        assert decision.text == "\n".join(f"- {entry.content}" for entry in entries)


def test_the_always_ablation_is_never_silent():
    assert all(decision.text and decision.forgetting for decision in under("always")[1])


def test_the_no_bank_ablation_keeps_none_and_sees_only_the_window():
    events, decisions = under("no-bank")

    assert not any(isinstance(event, BankUpdate) for event in events)
    assert [(each.turn, each.entries) for each in decisions if each.text] == [(13, ())]


def test_the_retrieval_ablation_shows_what_matches_the_latest_turn():
    last = under("retrieval")[1][-1]

    assert len(last.entries) == 3
    assert "balance too low" in last.text.partition("\n")[0]


def test_reminders_can_be_switched_off():
    assert under("off")[0] == ()


ENTRIES = [
    Entry("a", "knowledge", "The automobile needs new tyres.", 1),
    Entry("b", "knowledge", "Invoices are rounded half up.", 1),
]


def test_bm25_alone_finds_only_shared_words():
    assert retrieve("round the invoice", ENTRIES) == ENTRIES[1:]
    assert retrieve("car wheels", ENTRIES) == []


@pytest.mark.models
def test_embeddings_find_an_entry_that_shares_no_word(monkeypatch):
    monkeypatch.delenv("CUEBOOK_EMBEDDINGS")

    assert retrieve("car wheels", ENTRIES) == ENTRIES[:1]


@pytest.mark.models
def test_an_embedding_model_that_cannot_be_loaded_says_what_to_set(monkeypatch, tmp_path):
    monkeypatch.setenv("CUEBOOK_EMBEDDINGS", str(tmp_path))

    with pytest.raises(Refused, match="CUEBOOK_EMBEDDINGS"):
        retrieve("car wheels", ENTRIES)
