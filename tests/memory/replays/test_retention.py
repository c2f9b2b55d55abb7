import pytest

from memory.progress import Cancelled
from memory.replays.retention import TITLES, Comparison, budget_for, page_sizes_for
from tests.support.corpus import runs_in
from tests.support.long_runs import unprompted_booking
from tests.support.turns import says, turns_of, user


def test_each_policy_is_counted_on_the_same_values_within_the_same_budget():
    comparison = Comparison()

    comparison.add(unprompted_booking().turns, 400, [250, 500])

    policies = comparison.policies
    assert (list(policies), list(comparison.sweep)) == (list(TITLES), [250, 500])
    assert {(tally.turns, tally.values) for tally in policies.values()} == {(2, 4)}
    # The first try at booking puts both values back in view for the second.
    assert (policies["recent-k"].missed, policies["sam"].missed) == (2, 0)
    assert [name for name, tally in policies.items() if tally.mean_tokens > 400] == ["none"]


def test_a_run_that_uses_no_earlier_value_is_not_counted():
    comparison = Comparison()

    comparison.add(turns_of(user("Hello."), says("Hello.")), 400)

    assert comparison == Comparison()


def test_a_comparison_can_be_stopped_within_a_run():
    def stop():
        raise Cancelled

    with pytest.raises(Cancelled):
        Comparison().add(unprompted_booking().turns, 400, tick=stop)


@pytest.mark.parametrize(("budget", "sizes"), [(50, (250, 1_000)), (10**6, (1_000, 32_000))])
def test_the_sweep_follows_the_budget(budget, sizes):
    first, *_, last = page_sizes_for(budget)

    assert (first, last) == sizes


@pytest.mark.corpus
@pytest.mark.parametrize(("folder", "stride"), [("tau-bench", 5), ("openhands", 1)])
def test_sam_has_at_most_half_the_misses_of_the_best_baseline_on_real_runs(folder, stride):
    comparison = Comparison()
    for run in runs_in(folder)[::stride]:
        comparison.add(run.turns, budget_for(run.turns, 0.25))

    for count in ("missed", "unexplained"):
        best = comparison.best_baseline(count)[1]
        assert getattr(comparison.policies["sam"], count) * 2 <= best != 0
