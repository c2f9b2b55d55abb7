import pytest

from tests.support import logs

SWE_RUN = logs.LOGS["mini-swe-agent 1.1"][1] | {"info": {"exit_status": "Submitted"}}


def outcomes(read):
    return [run.outcome for run in read.runs]


@pytest.mark.parametrize(
    ("name", "report"),
    [
        ("trajs/T-1/report.json", {"resolved": True}),
        ("logs/T-1/report.json", {"resolved": True}),
        ("logs/x/report.json", {"T-1": {"resolved": True}}),
        ("model.run.json", {"resolved_ids": ["T-1"], "unresolved_ids": ["T-2"]}),
        ("results/results.json", {"resolved": ["T-1"]}),
    ],
)
def test_a_report_is_found_wherever_swe_bench_puts_it(name, report, read_files):
    assert outcomes(read_files({"trajs/T-1/T-1.traj.json": SWE_RUN, name: report})) == ["success"]


def test_finishing_is_not_succeeding(read_files):
    files = {"T-1.traj.json": SWE_RUN, "run.json": {"resolved_ids": ["T-2"]}}
    assert outcomes(read_files(files)) == ["unknown"]


def test_attempts_keep_their_own_grades_and_borrow_none(read_files):
    files = {f"{attempt}/trajs/T-1.traj.json": SWE_RUN for attempt in "abc"}
    files |= {
        "a/logs/T-1/report.json": {"resolved": True},
        "c/run.json": {"resolved_ids": [], "unresolved_ids": ["T-1"]},
    }
    assert outcomes(read_files(files)) == ["success", "unknown", "failure"]


def test_parallel_trees_are_matched_by_their_folder_names(read_files):
    files = {f"trajs/{attempt}/T-1.traj.json": SWE_RUN for attempt in "abc"}
    files |= {f"logs/{a}/T-1/report.json": {"resolved": a == "b"} for a in "ab"}
    assert outcomes(read_files(files)) == ["failure", "success", "unknown"]


@pytest.mark.parametrize("given", ["", "trial", "trial/agent/trajectory.json"])
@pytest.mark.parametrize(
    ("verifier", "outcome"),
    [
        ({"rewards": {"reward": 1.0}}, "success"),
        ({"rewards": {"reward": 0}}, "failure"),
        (None, "unknown"),
    ],
)
def test_a_harbor_trial_names_and_grades_its_run(given, verifier, outcome, read_files):
    result = {"task_name": "ports", "trial_name": "ports__1", "verifier_result": verifier}
    files = {"trial/agent/trajectory.json": logs.atif(), "trial/result.json": result}
    [run] = read_files(files | {"trial/verifier/reward.txt": "1"}, given).runs
    assert (run.task_id, run.outcome, run.ids_from_outside) == ("ports", outcome, True)


def test_a_reward_file_alone_is_a_grade(read_files):
    files = {"agent/trajectory.json": logs.atif(), "verifier/reward.txt": "1.0\n"}
    assert outcomes(read_files(files)) == ["success"]


def test_agentrx_labels_count_from_one_and_reach_only_its_own_runs(read_files):
    def labels(key):
        failures = [{"failure_id": 1, "step_number": 2}, {"failure_id": 2, "step_number": 4}]
        return {"trajectory_id": key, "failures": failures, "root_cause": {"failure_id": 2}}

    [other] = logs.LOGS["tau-bench"][1]
    numbered = other | {"traj": [m | {"index": n} for n, m in enumerate(other["traj"], 1)]}
    files = {
        "a.json": logs.team(),
        "b.json": [numbered],
        "c.json": [other],
        "labels/truth.json": [labels("a"), labels(0)],
    }
    runs = read_files(files).runs
    assert [[run.turns[label.turn].source_step for label in run.labels] for run in runs] == [
        [3],
        [3],
        [],
    ]
