import random

from memory.text.alignment import align, differing_arguments, partings
from tests.support.turns import calls, says, turns_of, user

TASK = user("Move the booking.")


def rows(left, right):
    pairs = align(turns_of(TASK, *left), turns_of(TASK, *right))[1:]
    return [(p.left and p.left.turn, p.right and p.right.turn, p.likeness) for p in pairs]


def test_an_extra_step_does_not_put_the_rest_out_of_line():
    shared = [calls("search", day="Friday"), calls("book", seat="4A")]
    assert rows([calls("get_user"), *shared], shared) == [
        (1, None, "alone"),
        (2, 1, "same"),
        (3, 2, "same"),
    ]


def test_each_kind_of_difference_is_named():
    left = [says("Hello."), calls("get", "a"), calls("book", seat="4A", day=1), calls("pay")]
    right = [says("Hi."), calls("get", "b"), calls("book", day=1, seat="9C"), says("Sorry.")]
    assert [row[2] for row in rows(left, right)] == ["words", "result", "arguments", "step"]
    assert differing_arguments(turns_of(left[2])[1], turns_of(right[2])[1]) == ["seat"]


def test_the_same_call_is_preferred_to_the_same_tool():
    left = [calls("get", id=1), calls("get", id=2)]
    assert rows(left, left[1:]) == [(1, None, "alone"), (2, 1, "same")]


def test_the_order_of_arguments_and_a_commands_description_are_no_parting():
    left = turns_of(calls("get", a=1, b=2), calls("bash", command="ls", description="List"))
    right = turns_of(calls("get", b=2, a=1), calls("bash", command="ls", description="Look"))
    assert not any(pair.acts_differently for pair in align(left, right))


def test_runs_part_where_their_calls_do_and_not_where_their_words_do():
    left = turns_of(TASK, says("Hello."), calls("get_fare", id=1), calls("cancel_order", id=1))
    right = turns_of(TASK, says("Hi."), calls("get_fare", id=2), calls("cancel_order", id=2))
    pairs = align(left, right)
    assert partings(pairs) == [2, 3]
    assert [pair.changes_differently for pair in pairs] == [False, False, False, True]


def test_runs_without_calls_part_where_their_words_do():
    left, right = (turns_of(TASK, says("Thinking."), says(answer)) for answer in "34")
    assert partings(align(left, right)) == [2]


def test_every_turn_appears_once_and_in_order():
    steps = [says("Yes."), says("No."), user("Go on."), calls("a", n=1), calls("a"), calls("b")]
    chance = random.Random(0)
    for _ in range(200):
        left, right = (turns_of(*chance.choices(steps, k=chance.randrange(12))) for _ in "lr")
        pairs = align(left, right)
        assert [pair.left.turn for pair in pairs if pair.left] == list(range(len(left)))
        assert [pair.right.turn for pair in pairs if pair.right] == list(range(len(right)))
        assert partings(align(left, left)) == []
