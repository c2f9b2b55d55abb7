import pytest
from msgspec.structs import replace

from memory.errors import Refused
from memory.settings import PAPER, for_budget, for_trigger, propose, suited


def test_the_papers_budget_is_a_preset():
    budget = (PAPER.trigger_tokens, PAPER.page_tokens, PAPER.window_tokens, PAPER.tail_tokens)

    assert budget == (64_000, 32_000, 128_000, 0)


@pytest.mark.parametrize(
    ("lengths", "trigger"),
    [
        ([], 64_000),
        ([0], 1_000),
        ([900, 2_600, 9_000], 1_500),
        ([45_000], 16_000),
        ([10**7], 64_000),
    ],
)
def test_the_proposed_trigger_is_one_that_the_usual_run_outgrows(lengths, trigger):
    assert propose(lengths).trigger_tokens == trigger


def test_one_long_run_among_short_ones_gets_larger_pages():
    assert propose([3_000, 3_000, 270_000]).page_tokens > propose([3_000]).page_tokens


@pytest.mark.parametrize(
    "changes",
    [
        {"page_tokens": 0},
        {"trigger_tokens": 200_000},
        {"tail_tokens": -1},
        {"keep_turns": -1},
        {"recall": "all"},
        {"reminders": "loud"},
    ],
)
def test_settings_that_no_memory_could_follow_are_refused(changes):
    with pytest.raises(Refused):
        replace(PAPER, **changes).check()


@pytest.mark.parametrize("make", [for_budget, for_trigger])
@pytest.mark.parametrize("tokens", [0, -5, 10**9])
def test_a_size_out_of_range_is_refused_with_the_range(make, tokens):
    with pytest.raises(Refused, match=r"Use \d+ to"):
        make(tokens)


def test_a_run_far_longer_than_the_proposed_budget_gets_its_own():
    proposed, chosen = propose([3_000]), for_trigger(1_500)
    assert suited(proposed, 9_000) == proposed
    assert suited(proposed, 280_000).trigger_tokens == 64_000
    assert suited(chosen, 280_000) == chosen
