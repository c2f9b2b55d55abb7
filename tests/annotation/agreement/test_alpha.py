import random
from itertools import zip_longest
from math import exp, log, nan, sqrt
from statistics import pvariance

import krippendorff
import pytest

from annotation.agreement.alpha import Alpha, alpha_of


def reference(items, level):
    by_reviewer = list(zip_longest(*items, fillvalue=nan))
    return krippendorff.alpha(by_reviewer, level_of_measurement=level)


def ratings(seed, count=30, noise=2):
    """Each item has one to four ratings around a value of its own."""
    chance = random.Random(seed)
    return [
        [min(10, max(0, round(chance.gauss(truth, noise)))) for _ in range(chance.randint(1, 4))]
        for truth in chance.choices(range(11), k=count)
    ]


@pytest.mark.parametrize("level", ["interval", "nominal"])
def test_alpha_is_that_of_the_krippendorff_package(level):
    for seed in range(25):
        items = ratings(seed, count=8 + seed, noise=0.5 + seed % 5)
        assert alpha_of(items, level).alpha == pytest.approx(reference(items, level))


def test_categories_are_compared_by_name():
    items = [["fact", "fact"], ["fact", "plan"], ["plan", "plan", "repeat"], ["repeat"]]
    numbered = [[0, 0], [0, 1], [1, 1, 2], [2]]
    found = alpha_of(items, "nominal")
    assert (found.count, found.alpha) == (3, pytest.approx(reference(numbered, "nominal")))


def test_the_interval_is_a_jackknife_over_items():
    items = [item for item in ratings(1) if len(item) > 1][:21]
    without_each = [log(1 - reference(items[:n] + items[n + 1 :], "interval")) for n in range(21)]
    factor = exp(2.086 * sqrt(20 * pvariance(without_each)))  # Student's t at 20 degrees
    gap = 1 - reference(items, "interval")
    expected = (1 - gap * factor, 1 - gap / factor)
    assert alpha_of(items, "interval").interval == pytest.approx(expected, abs=1e-4)


def test_too_few_items_give_a_message_in_place_of_an_interval():
    assert alpha_of([[3], [4]], "interval") == Alpha(
        0, message="Nothing has been labelled twice yet."
    )
    few = alpha_of([[1, 2], [8, 9], [5, 5]], "interval")
    assert few.alpha > 0.9
    assert (few.interval, few.reading) == (None, "")
    assert few.message.startswith("Too few to trust: 3")


def test_labels_that_never_vary_have_no_alpha():
    found = alpha_of([[7, 7]] * 12, "interval")
    assert (found.alpha, found.count) == (None, 12)
    assert "the same" in found.message


def test_perfect_agreement_is_one_and_claims_no_interval():
    found = alpha_of([[n % 11] * 2 for n in range(12)], "interval")
    assert (found.alpha, found.interval) == (1, None)
    assert found.message


@pytest.mark.parametrize(
    ("noise", "reading"), [(0.5, "reliable"), (1.8, "tentative"), (6, "unreliable")]
)
def test_the_reading_follows_krippendorffs_thresholds(noise, reading):
    assert alpha_of(ratings(0, 200, noise), "interval").reading == reading
