"""The fields that people put beside a list of messages: ids, a grade, the answer, and the rest."""

from typing import Any

from memory.files.json_values import (
    Json,
    at,
    first,
    identifier,
    moment,
    number,
    present,
    text,
)
from memory.grades import scores
from memory.grades.graders.answers import EXPECTED, EXPLANATION
from memory.grades.outcomes import outcome_named

TASK = ("task_id", "instance_id", "problem_id", "question_id", "task_name")
ATTEMPT = ("trial", "attempt", "epoch", "rollout_id", "rollout_idx")
SOURCE = ("run_id", "trajectory_id", "traj_id", "session_id", "conversation_id", "id")
BENCHMARK = ("benchmark", "dataset", "data_source")
TIME = ("started_at", "timestamp", "created_at")
ANSWER = (*EXPECTED, *EXPLANATION, "reward_model", "test_patch", "gold_patch")
SUBMISSION = ("model_patch", "submission", "final_answer", "model_answer", "prediction")
LONGEST_DETAIL = 2000


def run_fields(record: Json, *, without: tuple[str, ...] = ()) -> dict[str, Any]:
    """Keyword arguments for a transcript. `without` names the fields that the reader has used."""
    known = scores.with_extras(record)
    # SWE-agent's training rows call their verdict what others call the right answer.
    if isinstance(known.get("target"), bool) and "exit_status" in known:
        known = {"resolved": known["target"]} | known | {"target": None}
    grade = _grade(known)
    used = {*TASK, *ATTEMPT, *SOURCE, *BENCHMARK, *TIME, *ANSWER, *SUBMISSION, *without}
    used |= {"metadata", "extra_info", "model", "agent", *filter(scores.is_score_field, known)}
    rest = {key: value for key, value in known.items() if key not in used}
    return {
        "task_id": identifier(first(known, *TASK)),
        "attempt": identifier(first(known, *ATTEMPT)),
        "source_id": identifier(first(known, *SOURCE)),
        "benchmark": text(first(known, *BENCHMARK)),
        "agent": text(at(known, "agent", "name") or known.get("agent")),
        "model": text(first(known, "model", "model_name")),
        **grade,
        "submission": text(first(known, *SUBMISSION)),
        "started_at": moment(first(known, *TIME)),
        "answer_key": {key: known[key] for key in ANSWER if first(known, key) is not None},
        "metadata": details(present(version=at(known, "agent", "version")) | rest),
    }


def _grade(known: Json) -> scores.Settled:
    named, off_scale = scores.scores_in(known), scores.off_scale_in(known)
    grade = scores.settled(named, scores.deciding_scores(named, off_scale), off_scale)
    if (reward := number(known.get("reward"))) is not None:
        grade["reward"] = reward
    verdicts = (outcome_named(known.get(name)) for name in scores.VERDICTS if name not in named)
    if verdict := next(filter(None, verdicts), None):
        grade["outcome"], grade["outcome_inferred"] = verdict, False
    return grade


def details(fields: Json) -> Json:
    """The fields that are short enough to show. The others stay in the original file."""
    return {
        key: value
        for key, value in fields.items()
        if value not in (None, "", [], {}) and len(text(value)) <= LONGEST_DETAIL
    }
