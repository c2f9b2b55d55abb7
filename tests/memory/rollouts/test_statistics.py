import random

import pytest

from memory.rollouts.design import Arm
from memory.rollouts.report import report
from memory.rollouts.results import Result
from memory.rollouts.statistics import average, fisher_p, paired_difference, rate
from memory.rollouts.tables import tables
from memory.settings import PAPER


def by_task(*attempts):
    return {str(task): rewards for task, rewards in enumerate(attempts)}


def test_the_average_weights_tasks_and_not_attempts():
    estimate = average(by_task([1, 1, 1], [0]))
    assert (estimate.mean, estimate.error, estimate.tasks) == (0.5, pytest.approx(0.5), 2)


def test_ten_failed_tasks_leave_room_for_doubt_however_often_they_were_tried():
    estimate = average(by_task(*[[0] * 5] * 10))
    assert (estimate.low, estimate.high) == (0, pytest.approx(1 - 0.025 ** (1 / 10)))


def test_the_interval_covers_the_truth_when_attempts_at_a_task_are_alike():
    chance, covered, widths = random.Random(0), 0, []
    for _ in range(300):
        odds = [chance.betavariate(0.3, 0.7) for _ in range(20)]
        estimate = average(by_task(*([chance.random() < p for _ in range(5)] for p in odds)))
        covered += estimate.low <= 0.3 <= estimate.high
        widths.append(estimate.high - estimate.low)
    assert covered / 300 >= 0.93
    assert sum(widths) / 300 < 0.4


def test_a_paired_difference_worked_by_hand():
    # Gaps 1, 1, 1, 0, 0.5: mean 0.7, error 0.2, t(4) = 2.776. 2 of 16 sign flips are as extreme.
    gap = paired_difference(
        by_task([1], [1], [1], [1], [1, 0], [1]), by_task([0], [0], [0], [1], [0, 0])
    )
    assert (gap.mean, gap.p, gap.pairs) == (pytest.approx(0.7), pytest.approx(2 / 16), 5)
    assert gap.interval == (pytest.approx(0.7 - 2.7764 * 0.2, abs=1e-4), 1)


def test_equal_gaps_give_no_interval():
    gap = paired_difference(by_task([1], [0]), by_task([1], [0]))
    assert (gap.mean, gap.interval, gap.p) == (0, None, 1)


def test_independent_attempts_match_published_values():
    estimate = rate([1] * 2 + [0] * 8)
    assert (estimate.low, estimate.high) == pytest.approx((0.0252, 0.5561), abs=1e-4)
    assert fisher_p(4, 4, 0, 4) == pytest.approx(2 / 70)


def test_the_tables_of_a_small_experiment():
    def results(*rewards):
        return [
            Result(task="a", group="x", reward=rewards[0], turns=20, agent_tokens=3_000),
            Result(task="b", group="x", reward=rewards[1], turns=21, triggered=True, tool_calls=4),
            Result(task="c", group="y", reward=rewards[2], turns=81, triggered=True,
                   tool_calls=7, confidence=0.8, ending="turn_cap"),
        ]  # fmt: skip

    arms = [Arm("none", PAPER), Arm("sam", PAPER, "none"), Arm("waiting", PAPER, "none")]
    reports = report(arms, {"none": results(1, 0, 0), "sam": results(1, 1, 0)})
    last_rows = {table.title: table.rows[-1] for table in tables(reports, attempts=1)}

    assert last_rows["Success"][:2] == ["sam", "66.7%"]
    assert last_rows["Paired differences"][:3] == ["sam", "none", "+33.3"]
    assert last_rows["By group of tasks"] == ["sam", "100.0%", "0.0%", "50.0%", "66.7%"]
    assert last_rows["By run length"] == ["sam", "100.0% (1)", "100.0% (1)", "0.0% (1)"]
    assert last_rows["Rollouts that reached the trigger"][1:] == ["2", "50.0%", "80.0% (1)", "5.5"]
    assert last_rows["Cost of a rollout"] == ["sam", "40.7", "1,000"]
    assert last_rows["How rollouts ended"] == ["sam", "2", "1", "0"]
