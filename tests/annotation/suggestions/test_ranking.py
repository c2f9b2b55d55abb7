import pytest
from hypothesis import given

from annotation.suggestions.clues import gather, strengths
from annotation.suggestions.ranking import rank
from annotation.suggestions.titles import TITLES
from annotation.suggestions.weights import DEFAULT, RankingExample, learn
from memory.transcript import Message
from tests.support.any_run import ANY_RUN
from tests.support.labelled import fit, labelled_cases
from tests.support.turns import calls, says, turns_of, user


def teammate(name, content):
    return [Message("assistant", content, speaker=name)]


def booking(seat):
    return turns_of(
        user("Move me to a window seat, and add a bag."),
        calls("get_seats", "A12 window, C12 aisle"),
        calls("add_bag", count=1),
        calls("change_seat", seat=seat),
        says("That is done."),
    )


@given(ANY_RUN, ANY_RUN)
def test_any_run_gets_distinct_turns_with_reasons_best_first(turns, success):
    suggestions = rank(turns, successes=[success])
    scores = [suggestion.score for suggestion in suggestions]
    assert len({suggestion.turn for suggestion in suggestions}) == min(len(turns) - 1, 5)
    assert scores == sorted(scores, reverse=True)
    for suggestion in suggestions:
        assert suggestion.reason
        assert 0 < suggestion.turn < len(turns)
        assert all(0 <= cited < len(turns) for cited in suggestion.evidence)


def test_a_successful_attempt_points_to_the_change_that_differs():
    assert rank(booking("C12"))[0].turn == 2
    best = rank(booking("C12"), successes=[booking("A12")])[0]
    assert best.turn == 3
    assert "seat `C12`, where a successful attempt gave `A12`" in best.reason


def test_stopping_short_of_what_every_success_did_is_named():
    stopped = turns_of(
        user("Move me to a window seat, and add a bag."),
        calls("get_seats", "A12 window, C12 aisle"),
        calls("add_bag", count=1),
        says("Your bag is added. I am afraid that your fare does not let you choose a seat."),
    )
    best = rank(stopped, successes=[booking("A12")])[0]
    assert best.turn == 3
    assert "without calling change_seat" in best.reason


def test_an_edit_to_the_repository_outranks_earlier_scratch_work():
    best = rank(
        turns_of(
            user("Fix the parser."),
            calls("bash", "src/parser.py", command="ls src/*"),
            calls("bash", command="cat > try.py << EOF\nimport parser\nEOF"),
            calls("bash", 'File "try.py", line 1', command="python try.py"),
            calls("bash", command="sed -i s/a/b/ try.py"),
            calls("bash", command="sed -i s/a/b/ src/parser.py && python try.py"),
        )
    )[0]
    assert best.turn == 5
    assert "Edits `parser.py`" in best.reason


def test_a_remark_amid_work_on_files_is_no_likelier_than_the_look_before_it():
    suggestions = rank(
        turns_of(
            user("Find the shortest tour."),
            calls("write_file", path="tour.py", content="print(1)"),
            calls("read_file", "1", path="best.txt"),
            says("That is still too long, so let me go on to try simulated annealing instead."),
        )
    )
    assert [(each.turn, each.confidence) for each in suggestions] == [
        (turn, "guess") for turn in (1, 2, 3)
    ]


def test_in_a_team_the_turn_that_invents_figures_outranks_briefings_and_output():
    request = "How much does a season pass to the lakeside park save over four daily tickets?"
    best = rank(
        turns_of(
            user(request),
            teammate("Planner", f"Here is your task. {request} Work in steps."),
            teammate("Terminal", "There is no code in the last message for me to run, so go on."),
            teammate("Pricer", "A daily ticket costs $60 and a pass $125, so it saves $115."),
            teammate("Checker", "I agree with all of that, and the saving is indeed $115."),
        )
    )[0]
    assert (best.turn, best.evidence) == (3, (4,))
    assert "$115" in best.reason


def test_labels_teach_the_ranker_a_projects_own_habits():
    labelled = [RankingExample(strengths(gather(booking("C12"))), (3,))] * 4
    best = rank(booking("A12"), weights=learn(labelled))[0]
    assert best.turn == 3
    assert "labels point to calls of change_seat" in best.reason


def test_a_tool_in_too_few_labelled_runs_gets_no_weight():
    assert (
        learn([RankingExample(strengths(gather(booking("C12"))), (3,))] * 2).keys()
        == DEFAULT.keys()
    )


def test_a_label_on_a_turn_that_cannot_be_suggested_teaches_nothing():
    turns = strengths(gather(booking("C12")))
    assert learn([RankingExample(turns, (0,)), RankingExample(turns, (99,))]) == DEFAULT


def test_every_weight_has_a_title():
    assert TITLES.keys() == DEFAULT.keys()


@pytest.mark.corpus
def test_the_shipped_weights_are_those_that_the_benchmark_fits():
    assert fit(labelled_cases()) == pytest.approx(DEFAULT, abs=0.1)
