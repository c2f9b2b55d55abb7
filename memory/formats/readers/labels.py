"""Puts the outcomes and labels that other files give on a transcript."""

from msgspec.structs import replace

from memory.files.json_values import Json, at, count, joined, objects, present, text
from memory.formats.readers.log_file import LogFile
from memory.grades.harbor import SIMULATED_USER
from memory.grades.scores import deciding_scores, settled
from memory.transcript import CarriedLabel, Transcript

AGENTRX = "AgentRx (Barke et al., arXiv 2602.02475)"
LONGEST_NOTE = 20_000


def with_ids_from_outside(run: Transcript, task: str, attempt: str = "") -> Transcript:
    """Name a run after its file or folder. Marked, as such names are no part of its identity."""
    if run.task_id or not task:
        return run
    return replace(run, task_id=task, attempt=run.attempt or attempt, ids_from_outside=True)


def with_grade(run: Transcript, place: LogFile) -> Transcript:
    """What the rest of the file, and the graders' files around it, say of a run."""
    return _with_report(_with_trial(_on_scale(run, place), place), place)


def _on_scale(run: Transcript, place: LogFile) -> Transcript:
    """A score of 1 is no success if other runs have a 5. Inspect's reader has seen to its own."""
    if not run.outcome_inferred or run.format == "inspect":
        return run
    if not (off_scale := place.folder.scales.off_scale(place.source)):
        return run
    grade = settled(run.scores, deciding_scores(run.scores, off_scale), off_scale)
    return replace(run, outcome=grade["outcome"], outcome_inferred=grade["outcome_inferred"])


def _with_report(run: Transcript, place: LogFile) -> Transcript:
    """Take the grade from a SWE-bench report, unless the log has another of its own."""
    if run.outcome == "success" or run.invalid or run.report.failed_tests or not run.task_id:
        return run
    verdict = place.folder.grades.verdict(run.task_id, place.source.path)
    if verdict is None or run.outcome not in ("unknown", verdict.outcome):
        return run
    return replace(run, outcome=verdict.outcome, invalid=verdict.invalid, report=verdict.report)


def _with_trial(run: Transcript, place: LogFile) -> Transcript:
    """Take the task, the attempt and the grade from the Harbor trial around the log."""
    trials, path = place.folder.grades.trials, place.source.path
    trial = trials.around(path)
    if trial is None or run.parent_source_id:
        return run
    if trial.folder / SIMULATED_USER in path.parents:
        metadata = {**run.metadata, **present(simulated_user_of=trial.attempt)}
        return replace(run, agent="simulated user", metadata=metadata)
    run = with_ids_from_outside(run, trial.task, trial.attempt)
    if run.outcome == "unknown":
        run = replace(run, **trials.grade(trial))
    metadata = {**trial.metadata, **run.metadata, **present(exception=trial.exception)}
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
