import pytest
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.errors import Refused
from memory.events import Caveat, Failure
from memory.paging.blockers import final_answer
from memory.paging.tool import parse_arguments, result_text
from memory.replays.replay import ask, contexts
from memory.settings import for_trigger
from memory.state.pages import RawPage
from memory.state.requests import EngineError, RecallAnswer, RecallRequest
from memory.transcript import Turn
from tests.support.long_runs import WatchedEngine
from tests.support.memory_model import service_turns
from tests.support.turns import calls, says, turns_of, user

TURNS = service_turns()
A_PAGE_A_TURN = replace(for_trigger(300, 160), generated_recalls=False, reminders="off")


def paged(engine=None, **changes):
    memory = Memory(replace(A_PAGE_A_TURN, **changes), engine or ExtractiveEngine())
    list(contexts(memory, TURNS[:12]))
    memory.prepare()
    return memory


def go_on(memory, *steps):
    for step in steps:
        memory.observe(Turn(memory.history.next_turn, tuple(step)))


def test_a_recall_folds_over_the_raw_pages_in_the_order_asked():
    engine = WatchedEngine()

    recall = paged(engine).recall("Which port does svc-03x listen on?", [3, 1])

    first, second = engine.asked(RecallRequest)
    assert (first.page.number, second.page.number) == recall.pages == (3, 1)
    assert (first.draft, second.draft) == ("", recall.drafts[0])
    assert "svc-03x listens on port 8103" in recall.text
    assert 3 in recall.cites


def test_only_the_first_five_pages_that_exist_are_read():
    assert paged().recall("ports", [99, 2, 2, 0, 3, 4, 5, 6, 7]).pages == (2, 3, 4, 5, 6)


def test_without_page_numbers_the_pages_are_searched():
    assert "8104" in paged().recall("the port of svc-04x").text


@pytest.mark.parametrize(
    ("changes", "pages", "reason"),
    [
        ({}, [99], "Choose from 1 to"),
        ({"recall": "off"}, [1], "switched off"),
        ({"trigger_tokens": 9_000, "window_tokens": 9_000}, [1], "no pages yet"),
    ],
)
def test_a_recall_that_cannot_be_made_tells_the_agent_why(changes, pages, reason):
    assert reason in result_text(paged(**changes).recall("ports", pages))


def test_a_failed_step_fails_the_recall_and_keeps_what_was_asked():
    failure = paged(WatchedEngine(recall=EngineError("cut off"))).recall("ports", [1, 2])

    assert isinstance(failure, Failure)
    assert (failure.reason, failure.attempt.pages) == ("cut off", (1, 2))


@pytest.mark.parametrize("mode", ["cues", "recent", "raw"])
def test_an_ablation_copies_and_never_folds(mode):
    engine = WatchedEngine()
    memory = paged(engine, recall=mode)
    first, *_, last = memory.history.pages

    recall = memory.recall("the port of svc-01x", [1])

    assert not engine.asked(RecallRequest)
    expected = {
        "cues": f"Page 1: {first.cue}",
        "recent": RawPage.of(last, TURNS).text,
        "raw": RawPage.of(first, TURNS).text,
    }
    assert recall.text == expected[mode]


@pytest.mark.parametrize(
    ("pages", "expected"),
    [([3, 1], (3, 1)), (2, (2,)), ("3, 1", (3, 1)), (["2"], (2,)), ([], None)],
)
def test_page_numbers_are_read_as_agents_write_them(pages, expected):
    assert parse_arguments({"goal": " why ", "pages": pages}) == ("why", expected)


@pytest.mark.parametrize("arguments", ["{not json", {"pages": [1]}, {"goal": " ", "pages": [1]}])
def test_a_malformed_call_is_refused(arguments):
    with pytest.raises(Refused, match="goal"):
        parse_arguments(arguments)


def test_a_reviewer_can_ask_about_the_opening_and_turns_that_were_never_paged():
    def asked(intent):
        return ask(TURNS, for_trigger(9_000), (), 4, intent, ExtractiveEngine())

    assert "8103" in asked("port of svc-03x").text
    assert 0 in asked("What was the task, to list every service?").cites
    assert "8104" not in asked("port of svc-04x").text


@pytest.mark.parametrize(("turn", "intent"), [(0, "a"), (99, "a"), (3, " "), (3, "a" * 2_001)])
def test_a_question_that_cannot_be_asked_is_refused(turn, intent):
    with pytest.raises(Refused):
        ask(TURNS, A_PAGE_A_TURN, (), turn, intent, ExtractiveEngine())


class TestBlockerCheck:
    CAVEAT = Caveat("not_covered", "No page gives the owner.")

    @pytest.fixture
    def memory(self):
        memory = paged(WatchedEngine(recall=RecallAnswer("Only ports.", (self.CAVEAT,))))
        recall = memory.recall("billing service owner", [1])
        go_on(memory, calls("memory", f"billing service owner: {result_text(recall)}"))
        return memory

    def test_an_answer_over_an_open_caveat_is_flagged(self, memory):
        blocker = memory.check_answer("The owner is Dana.")

        assert blocker.caveats == (self.CAVEAT,)
        assert blocker in memory.new_events()

    def test_an_answer_that_admits_the_doubt_is_not(self, memory):
        assert not memory.check_answer("Dana, but I could not confirm it.")

    @pytest.mark.parametrize(
        ("result", "error", "flagged"),
        [
            ("The owner of the billing service is Dana.", False, False),
            ("The owner of the billing service is not found.", True, True),
            ("It is raining.", False, True),
        ],
    )
    def test_only_a_later_result_on_the_point_settles_it(self, memory, result, error, flagged):
        go_on(memory, calls("search", result, error=error))

        assert bool(memory.check_answer("The owner is Dana.")) == flagged

    def test_a_recall_without_caveats_blocks_nothing(self):
        memory = paged(WatchedEngine(recall=RecallAnswer("Dana.")))
        memory.recall("owner", [1])

        assert not memory.check_answer("The owner is Dana.")

    def test_a_final_answer_is_told_from_the_turn_alone(self):
        steps = (
            says("Which?") + user("This."),
            calls("ls"),
            calls("submit", answer="42"),
            says("42"),
        )

        answers = [final_answer(turn) for turn in turns_of(user("Go."), *steps)]

        assert answers == [None, None, None, "\n42", "42"]
