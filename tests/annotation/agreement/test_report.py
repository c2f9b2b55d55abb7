from itertools import product

import pytest

from annotation.agreement.opinions import Opinions, PivotOpinion, Speaker
from annotation.agreement.report import against_people, among, anchored_runs

ANA, BO, CY = (Speaker("person", name) for name in ("ana", "bo", "cy"))
JUDGE = Speaker("model", "judge")


def verdicts(*runs, turn_count=40):
    opinions = Opinions()
    for run, said in enumerate(runs):
        for speaker, turn in said.items():
            opinions.add_verdict(run, turn_count, speaker, PivotOpinion(turn))
    return opinions


def test_pivots_are_scored_by_run_so_unmarked_turns_flatter_nothing():
    half_differ = verdicts(*[{ANA: 5, BO: 5}, {ANA: 5, BO: 30}] * 10)
    found = among(half_differ, "person").pivot
    assert (found.count, found.exact.share, found.message) == (20, 0.5, "")
    assert found.exact.interval == pytest.approx((0.272, 0.728), abs=0.001)


def test_within_k_counts_near_turns_and_no_pivot_is_near_nothing():
    opinions = verdicts({ANA: 5, BO: 7}, {ANA: 5, BO: 8}, {ANA: None, BO: 1}, {ANA: None, BO: None})
    found = among(opinions, "person", k=2).pivot
    assert (found.exact.share, found.within_k.share) == (0.25, 0.5)
    assert found.message.startswith("Too few")


def test_a_run_with_many_reviewers_weighs_as_much_as_any_other():
    found = among(verdicts({ANA: 1, BO: 1, CY: 9}, {ANA: 2, BO: 2}, {ANA: 3}), "person").pivot
    assert (found.count, found.exact.share) == (2, pytest.approx((1 / 3 + 1) / 2))


@pytest.mark.parametrize(("turns", "k"), [(1, 0), (9, 0), (9, 2), (3, 5)])
def test_chance_is_that_of_two_random_picks(turns, k):
    near = sum(abs(a - b) <= k for a, b in product(range(turns), repeat=2)) / turns**2
    found = among(verdicts({ANA: 1, BO: 1}, turn_count=turns), "person", k).pivot
    assert found.within_k.chance == pytest.approx(near)


def test_marking_many_pivots_wins_nothing():
    opinions = verdicts({ANA: 9, BO: 9})
    for turn in (3, 20):
        opinions.add_verdict(0, 40, BO, PivotOpinion(turn))
    assert among(opinions, "person").pivot.exact.share == 0


def test_a_model_is_set_against_people_and_never_pooled_with_them():
    opinions = verdicts({ANA: 5, BO: 9, JUDGE: 5}, {ANA: 5, JUDGE: 5})
    for recall, (ana, bo) in enumerate([(2, 4), (6, 8), (0, 2)]):
        for speaker, score in {ANA: ana, BO: bo, JUDGE: (ana + bo) // 2 + 1}.items():
            opinions.add_rating(recall, speaker, (score,) * 3)
    assert among(opinions, "person").pivot.count == 1
    standing = against_people(opinions, JUDGE)
    assert (standing.agreement.pivot.exact.share, standing.offset) == (0.75, 1)
    assert standing.agreement.relevance.alpha > among(opinions, "person").relevance.alpha


def test_runs_where_people_accepted_one_suggestion_are_counted():
    opinions = Opinions()
    for run, turns in enumerate([(4, 4), (4, 5)]):
        for speaker, turn in zip((ANA, BO), turns, strict=True):
            opinions.add_verdict(run, 9, speaker, PivotOpinion(turn, from_suggestion=True))
    assert anchored_runs(opinions) == 1
