"""Puts the outcomes and labels that other files give on a transcript."""

from msgspec.structs import replace

from memory.files.json_values import Json, at, count, joined, objects, outcome_of, present, text
from memory.formats.readers.log_file import LogFile
from memory.transcript import CarriedLabel, Transcript

AGENTRX = "AgentRx (Barke et al., arXiv 2602.02475)"
LONGEST_NOTE = 20_000


def with_ids_from_outside(run: Transcript, task: str, attempt: str = "") -> Transcript:
    """Name a run after its file or folder. Marked, as such names are no part of its identity."""
    if run.task_id or not task:
        return run
    return replace(run, task_id=task, attempt=run.attempt or attempt, ids_from_outside=True)


def with_report(run: Transcript, place: LogFile) -> Transcript:
    """Take the outcome from a SWE-bench report, if the log itself has none."""
    if run.outcome != "unknown" or not run.task_id:
        return run
    return replace(run, outcome=place.folder.grades.outcome(run.task_id, place.source.path))


def with_trial(run: Transcript, place: LogFile) -> Transcript:
    """Take the task, the attempt and the reward from the Harbor trial around the log."""
    trial = place.folder.grades.trial(place.source.path)
    if trial is None or run.parent_source_id:
        return run
    run = with_ids_from_outside(run, trial.task, trial.attempt)
    if run.outcome == "unknown":
        run = replace(run, reward=trial.reward, outcome=outcome_of(trial.reward))
    metadata = {**run.metadata, **present(exception=trial.exception)}
    return replace(run, benchmark=run.benchmark or trial.benchmark, metadata=metadata)


def with_pivot(
    run: Transcript, step: int | None, credit: str, note: str, category: str = ""
) -> Transcript:
    """Label the turn that holds the message at this 0-based position in the file."""
    steps = ((turn.number, m.source_step) for turn in run.turns for m in turn.messages)
    turn = next((number for number, found in steps if step is not None and found == step), None)
    if turn is None:
        repair = f"The label by {credit} names a step that the log lacks, and was left out."
        return replace(run, repairs=(*run.repairs, repair))
    body = present(category=category[:100], note=note[:LONGEST_NOTE])
    label = CarriedLabel("pivot", body, credit, turn=turn)
    return replace(run, labels=(*run.labels, label))


def with_root_cause(run: Transcript, entry: Json | None) -> Transcript:
    """Label AgentRx's root cause. Its steps count from 1, and it labels only failed runs."""
    if entry is None:
        return run
    root = text(at(entry, "root_cause", "failure_id"))
    cause = next((f for f in objects(entry["failures"]) if text(f.get("failure_id")) == root), {})
    note = joined(
        text(cause.get("step_reason")), text(at(entry, "root_cause", "reason_for_root_cause"))
    )
    step = count(cause.get("step_number"))
    run = replace(run, outcome="failure")
    category = text(cause.get("failure_category"))
    return with_pivot(run, step - 1 if step else None, AGENTRX, note, category)
