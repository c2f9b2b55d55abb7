"""The fields that people put beside a list of messages: ids, a grade, the answer, and the rest."""

from typing import Any

from memory.files.json_values import (
    Json,
    at,
    first,
    identifier,
    mapping,
    moment,
    number,
    outcome_of,
    text,
    unpacked,
)
from memory.grades.outcomes import outcome_named

TASK = ("task_id", "instance_id", "problem_id", "question_id", "task_name")
ATTEMPT = ("trial", "attempt", "epoch", "rollout_id", "rollout_idx")
SOURCE = ("run_id", "trajectory_id", "traj_id", "session_id", "conversation_id", "id")
BENCHMARK = ("benchmark", "dataset", "data_source")
VERDICT = ("outcome", "success", "resolved", "is_correct", "correct", "passed")
TIME = ("started_at", "timestamp", "created_at")
ANSWER = (
    *("answer", "answers", "ground_truth", "gold", "gold_answer", "golden_answers", "reference"),
    *("reference_answer", "expected", "expected_output", "solution", "target", "label"),
    *("reward_model", "test_patch", "gold_patch"),
)
LONGEST_DETAIL = 2000


def run_fields(record: Json, *, without: tuple[str, ...] = ()) -> dict[str, Any]:
    """Keyword arguments for a transcript. `without` names the fields that the reader has used."""
    known = {
        **mapping(record.get("extra_info")),
        **mapping(unpacked(record.get("metadata"))),
        **record,
    }
    reward = number(known.get("reward"))
    if reward is None and number(known.get("score")) in (0, 1):
        reward = number(known["score"])
    verdicts = (outcome_named(known.get(name)) for name in VERDICT)
    used = {*TASK, *ATTEMPT, *SOURCE, *BENCHMARK, *VERDICT, *TIME, *ANSWER, *without}
    used |= {"metadata", "extra_info", "reward", "model", "agent"}
    return {
        "task_id": identifier(first(known, *TASK)),
        "attempt": identifier(first(known, *ATTEMPT)),
        "source_id": identifier(first(known, *SOURCE)),
        "benchmark": text(first(known, *BENCHMARK)),
        "agent": text(at(known, "agent", "name") or known.get("agent")),
        "model": text(first(known, "model", "model_name")),
        "outcome": next(filter(None, verdicts), outcome_of(reward)),
        "reward": reward,
        "started_at": moment(first(known, *TIME)),
        "answer_key": {key: known[key] for key in ANSWER if first(known, key) is not None},
        "metadata": details({key: value for key, value in known.items() if key not in used}),
    }


def details(fields: Json) -> Json:
    """The fields that are short enough to show. The others stay in the original file."""
    return {
        key: value
        for key, value in fields.items()
        if value not in (None, "", [], {}) and len(text(value)) <= LONGEST_DETAIL
    }
