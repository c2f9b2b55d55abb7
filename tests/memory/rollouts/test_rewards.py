from math import sqrt

import pytest

from memory.rollouts.rewards import credit

# Recall 0 leads to a second recall with three siblings, 1 ends the run, and 2 leads to two.
LEAVES = {(0, 0): 1, (0, 1): 1, (0, 2): 0, (1,): 0, (2, 0): 1, (2, 1): 1}
SCORES = {(0,): 0.2, (1,): 0.8, (2,): 0.5, (0, 0): 0.9, (0, 2): 0.1, (2, 0): 0.3, (2, 1): 0.7}
ROOTS = [(0,), (1,), (2,)]


def column(credits, name, paths):
    return pytest.approx([getattr(credits[path], name) for path in paths])


def test_a_tree_worked_by_hand():
    credits = credit(LEAVES, SCORES, outcome_weight=0.75)

    assert column(credits, "outcome_reward", ROOTS) == [2 / 3, 0, 1]
    assert column(credits, "leaves", ROOTS) == [3, 1, 2]
    # In ninths: 6, 0 and 9 have mean 5 and variance (1 + 25 + 16) / 3 = 14.
    assert column(credits, "outcome_advantage", ROOTS) == [n / sqrt(14) for n in (1, -5, 4)]
    assert column(credits, "recoverability_advantage", ROOTS) == [-sqrt(1.5), sqrt(1.5), 0]
    assert column(credits, "reward", ROOTS) == [0.55, 0.2, 0.875]
    # In 120ths: 66, 24 and 105 have mean 65 and variance (1 + 1681 + 1600) / 3 = 1094.
    assert column(credits, "advantage", ROOTS) == [n / sqrt(1094) for n in (1, -41, 40)]


def test_recoverability_breaks_a_tie_of_outcomes():
    credits = credit(LEAVES, SCORES, outcome_weight=0.75)
    assert column(credits, "outcome_advantage", [(2, 0), (2, 1)]) == [0, 0]
    assert column(credits, "advantage", [(2, 0), (2, 1)]) == [-1, 1]


def test_siblings_are_compared_on_outcome_alone_when_one_has_no_score():
    credits, siblings = credit(LEAVES, SCORES, outcome_weight=0.75), [(0, 0), (0, 1), (0, 2)]
    assert column(credits, "advantage", siblings) == [1 / sqrt(2), 1 / sqrt(2), -sqrt(2)]
    assert [credits[path].recoverability_reward for path in siblings] == [0.9, None, 0.1]
    assert credits[0, 0].recoverability_advantage is None


def test_rounding_does_not_make_an_advantage():
    credits = credit({(0,): 0.1 + 0.2, (1,): 0.3}, {}, outcome_weight=1)
    assert [credits[path].advantage for path in credits] == [0, 0]
