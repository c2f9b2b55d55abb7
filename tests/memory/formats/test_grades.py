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


def row(**fields):
    return {
        "messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]
    } | fields


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([{"score": 1}, {"score": 0.5}, {"score": 0}], "sff"),
        ([{"score": 1}, {"score": 5}], "uu"),
        ([{"reward": 0}, {"reward": 3}, {"reward": 100}], "uuu"),
        ([{"reward": 1}, {"reward": -1}], "uu"),
        ([{"passed": 1, "total": 10}], "u"),
        ([{"passed": 1, "reward": 0}, {"passed": 9, "reward": 1}], "fs"),
        ([{"success": True, "score": 1}, {"success": False, "score": 5}], "sf"),
        ([{"scores": {"a": 1, "b": 1}}, {"scores": {"a": 1, "b": 0}}], "su"),
        ([{"toxicity_score": 1}], "u"),
    ],
)
@pytest.mark.parametrize("shape", ["lines", "wrapped", "files"])
def test_scores_settle_outcomes_only_if_all_lie_from_0_to_1(rows, expected, shape, read_files):
    records = [row(**fields) for fields in rows]
    files = {
        "lines": {"a.jsonl": logs.json_lines(records)},
        "wrapped": {"a.json": {"mean_score": 0.5, "results": records}},
        "files": {f"{number}.json": record for number, record in enumerate(records)},
    }
    read = read_files(files[shape])
    assert "".join(outcome[0] for outcome in outcomes(read)) == expected
    assert all(run.scores for run in read.runs)


def inspect_log(evaluation, *samples):
    common = row(epoch=1, target="A")
    return {"eval": evaluation, "samples": [common | {"id": n} | s for n, s in enumerate(samples)]}


@pytest.mark.parametrize(
    ("evaluation", "values", "outcome"),
    [
        ({}, {"form": "C", "match": "I"}, "unknown"),
        ({"headline_metric": {"scorer": "match"}}, {"form": "C", "match": "I"}, "failure"),
        ({"headline_metric": {"scorer": "match"}}, {"length": 70, "match": "C"}, "success"),
        ({"headline_metric": {"score": "b"}}, {"both": {"a": "I", "b": "C"}}, "success"),
        ({"scorers": [{"name": "s", "metrics": {"b": []}}]}, {"s": {"a": 1, "b": 0}}, "failure"),
    ],
)
def test_inspect_goes_by_the_score_that_its_evaluation_names(evaluation, values, outcome, read_run):
    sample = {"scores": {name: {"value": value} for name, value in values.items()}}
    run = read_run(inspect_log(evaluation, sample))
    assert (run.outcome, len(run.scores)) == (outcome, 2)


def test_inspect_keeps_edits_invalidations_and_the_scale(read_files):
    edits = [{"value": "I"}, {"value": "C", "provenance": {"author": "ana"}}]
    log = inspect_log(
        {},
        {"scores": {"match": {"value": "C", "history": edits}}},
        {"scores": {"match": {"value": "C"}}, "invalidation": {"reason": "saw the key"}},
        *({"scores": {"stars": {"value": stars}}} for stars in (1, 5)),
    )
    edited, invalid, *rated = read_files({"log.json": log}).runs
    assert [(c.before, c.after, c.source) for c in edited.score_changes] == [("I", "C", "ana")]
    assert (invalid.outcome, invalid.invalid) == ("unknown", "invalidated: saw the key")
    assert [run.outcome for run in rated] == ["unknown", "unknown"]


def trial(rewards=None, **more):
    verifier = {"rewards": rewards or {"reward": 0}}
    result = {"task_name": "ports", "trial_name": "ports__1", "verifier_result": verifier}
    return {"t/agent/trajectory.json": logs.atif(), "t/result.json": result | more}


CTRF = {"results": {"tests": [{"name": "t.py::test_a", "status": "failed", "trace": "x\nE  boom"}]}}
JUNIT = '<s><testcase classname="t" name="test_a"><failure message="boom"/></testcase></s>'
PYTEST = "___ test_a ___\nE   boom\nFAILED t.py::test_a - bo...\n== 1 failed, 2 passed =="


@pytest.mark.parametrize("given", ["", "t/agent/trajectory.json"])
@pytest.mark.parametrize(
    ("name", "content"), [("ctrf.json", CTRF), ("junit.xml", JUNIT), ("test-stdout.txt", PYTEST)]
)
def test_a_trials_failed_tests_come_with_their_messages(name, content, given, read_files):
    [run] = read_files(trial() | {f"t/verifier/{name}": content}, given).runs
    [test] = run.report.failed_tests
    assert (run.outcome, test.name[-6:], test.message) == ("failure", "test_a", "boom")


@pytest.mark.parametrize(
    ("more", "output", "invalid"),
    [
        ({}, "test.sh: line 9: uvx: command not found", "the tests never ran"),
        ({}, "test.sh: line 9: /app/solve: No such file or directory", ""),
        ({"reward_valid": False, "exception_info": {"exception_type": "Odd"}}, "", "Odd"),
        ({"exception_info": {"exception_type": "ApiError"}}, "", "ApiError"),
        ({"exception_info": {"exception_type": "AgentTimeoutError"}}, "", ""),
    ],
)
def test_a_trial_is_invalid_only_for_what_the_agent_did_not_do(more, output, invalid, read_files):
    [run] = read_files(trial(**more) | {"t/verifier/test-stdout.txt": output}).runs
    assert run.invalid.partition(":")[0] == invalid
    assert (run.outcome, run.scores) == ("unknown" if invalid else "failure", {"reward": 0})


def test_steps_have_their_own_rewards_and_a_simulated_user_has_none(read_files):
    rewards = {"build": {"style": 1, "works": 1}, "ship": {"reward": 0}}
    steps = [{"step_name": n, "verifier_result": {"rewards": r}} for n, r in rewards.items()]
    files = {f"t/steps/{name}/agent/trajectory.json": logs.atif() for name in rewards}
    files["t/result.json"] = trial({"reward": 0.5}, step_results=steps)["t/result.json"]
    files["t/user-agent/trajectory.json"] = logs.atif()
    assert [(run.task_id, run.attempt, run.outcome) for run in read_files(files).runs] == [
        ("ports", "ports__1/build", "success"),
        ("ports", "ports__1/ship", "failure"),
        ("", "", "unknown"),
    ]


def test_swe_bench_gives_tests_and_sets_its_own_faults_apart(read_files):
    status = {"FAIL_TO_PASS": {"failure": ["t.py::test_a"]}, "PASS_TO_PASS": {"failure": ["b"]}}
    whole = {"resolved_ids": [], "unresolved_ids": ["T-1", "T-2"], "infra_failure_ids": ["T-2"]}
    files = {f"trajs/T-{n}.traj.json": SWE_RUN | {"instance_id": f"T-{n}"} for n in (1, 2, 3)}
    files |= {
        "logs/T-1/report.json": {"T-1": {"resolved": False, "tests_status": status}},
        "logs/T-1/test_output.txt": PYTEST,
        "logs/T-2/report.json": {"T-2": {"resolved": False}},
        "run.json": whole | {"error_ids": ["T-3"]},
    }
    tested, *others = read_files(files).runs
    tests = [(t.name, t.message, t.passed_before) for t in tested.report.failed_tests]
    assert tests == [("t.py::test_a", "boom", False), ("b", "", True)]
    assert tested.report.mended_tests == 0
    assert [(run.outcome, bool(run.invalid)) for run in others] == [("unknown", True)] * 2
