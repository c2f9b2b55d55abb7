import msgspec
import numpy as np
import pytest

from memory.errors import Refused
from memory.plans.curves import summarise
from memory.plans.pairing import StepDistances
from memory.plans.probe import Probe, Rows, cross_validate, fit, transfer

pytestmark = pytest.mark.models

TASKS, STEPS, WIDTH = 12, 6, 16


def rows_with(signal_of, seed=0):
    random = np.random.default_rng(seed)
    steps = np.tile(np.arange(1, STEPS + 1), TASKS)
    tasks = np.repeat(np.arange(TASKS), STEPS)
    states = random.normal(size=(len(steps), WIDTH))
    states[:, 1] = 1 / steps
    return Rows(states, signal_of(states, tasks), steps, tasks)


def test_a_signal_in_the_state_beats_every_control():
    scores, _ = cross_validate(rows_with(lambda states, _: 1 + states[:, 0]), threshold=1)
    assert min(scores.probe.r2, scores.probe.auroc) > 0.95
    assert max(scores.step_only.r2, scores.shuffled.r2, scores.shuffled_within_step.r2) < 0.2


def test_a_probe_that_only_reads_the_step_is_shown_up_by_the_controls():
    scores, _ = cross_validate(rows_with(lambda states, _: states[:, 1]), threshold=0.4)
    assert min(scores.probe.r2, scores.step_only.r2, scores.shuffled_within_step.r2) > 0.95
    assert scores.shuffled.r2 < 0.2


def test_knowing_the_task_earns_nothing():
    rows = rows_with(lambda _, tasks: np.sin(tasks * 7.0))
    rows.states[:, :TASKS] = np.eye(TASKS)[rows.tasks]
    assert cross_validate(rows, threshold=0)[0].probe.r2 < 0.1


def test_too_few_tasks_are_refused():
    rows = rows_with(lambda states, _: states[:, 0])
    with pytest.raises(Refused, match="at least 3, and these runs have 2"):
        cross_validate(Rows(rows.states, rows.signals, rows.steps, rows.tasks % 2), threshold=0)


def test_a_saved_probe_transfers_only_where_the_direction_is_the_same(tmp_path):
    rows = rows_with(lambda states, _: 1 + states[:, 0])
    weights, intercept = fit(rows.states, rows.signals)
    path = tmp_path / "probe.json"
    path.write_bytes(msgspec.json.encode(Probe("m", 2, 4, 0.2, intercept, weights.tolist())))
    probe = Probe.read(path)

    same = transfer(probe, 2, rows_with(lambda states, _: 1 + states[:, 0], seed=1))
    other = transfer(probe, 2, rows_with(lambda states, _: 1 + states[:, 2], seed=1))
    assert same.score.r2 > 0.95 > 0 > other.score.r2
    assert same.angle < 10 < 80 < other.angle
    assert probe.layer_in("deeper", 10, WIDTH) == 5
    with pytest.raises(Refused, match="same width"):
        probe.layer_in("wider", 4, WIDTH + 1)


@pytest.mark.parametrize("content", [b"\x80\x04pickle", b"{}", b""])
def test_a_file_that_is_no_probe_is_refused(tmp_path, content):
    (tmp_path / "probe").write_bytes(content)
    with pytest.raises(Refused, match="cannot be read as a probe"):
        Probe.read(tmp_path / "probe")


def test_curves_average_layers_then_runs_and_pair_the_control():
    curves = summarise(
        [
            StepDistances(1, (0.2, 0.6), control=(0.1, 0.1)),
            StepDistances(2, (0.1, 0.2)),
            StepDistances(-1, (0.0, 0.002)),
            StepDistances(1, (0.6, 1.0)),
        ]
    )
    assert [point.step for point in curves.signal] == [-1, 1, 2]
    assert msgspec.structs.astuple(curves.signal[1]) == pytest.approx((1, 0.6, 0.2, 2))
    assert msgspec.structs.astuple(curves.beyond_control[0]) == pytest.approx((1, 0.3, None, 1))
    assert (curves.peak_layer, curves.decay) == (2, pytest.approx(4))
    assert not curves.baseline_holds
