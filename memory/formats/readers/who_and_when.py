"""Logs of agent teams: Who&When, with its labels, and bare Magentic-One logs, with AgentRx's."""

from collections.abc import Iterator
from typing import Any

from memory.errors import Refused
from memory.files.json_values import Json, as_list, at, count, first, joined, mapping, present, text
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.content import content_text
from memory.formats.messages.failures import shows_failure
from memory.formats.readers.labels import with_ids_from_outside, with_pivot, with_root_cause
from memory.formats.readers.log_file import LogFile
from memory.grades.outcomes import outcome_named
from memory.transcript import Message, Transcript

CREDIT = "Who&When (Zhang et al., arXiv 2505.00212)"
TERMINALS = ("Computer_terminal", "ComputerTerminal")
ANSWER_KEY = ("ground_truth", "groundtruth")


def recognises(record: Json) -> bool:
    return (
        "history" in record
        and "question" in record
        and not record.keys().isdisjoint((*ANSWER_KEY, "mistake_step", "question_ID"))
    )


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    messages = [_message(entry, step) for step, entry in enumerate(as_list(record["history"]))]
    if messages and messages[0].role != "user":
        messages.insert(0, Message("user", text(record["question"])))
    graded = outcome_named(first(record, "is_correct", "is_corrected"))
    labelled = first(record, "mistake_step") is not None
    run = RunBuilder(messages).finish(
        "who-and-when",
        task_id=text(record.get("question_ID")),
        benchmark="who-and-when",
        outcome="failure" if labelled else graded or "unknown",
        metadata=present(level=record.get("level"), agents=mapping(record.get("system_prompt"))),
        answer_key={key: record[key] for key in ANSWER_KEY if key in record},
    )
    if labelled:
        blamed = text(record.get("mistake_agent"))
        note = joined(text(record.get("mistake_reason")), blamed and f"Agent at fault: {blamed}")
        run = with_pivot(run, count(record["mistake_step"]), CREDIT, note)
    yield run


def is_magentic(entries: list[Json]) -> bool:
    return any(text(entry.get("role")).startswith("Orchestrator") for entry in entries)


def read_magentic(entries: dict[int, Json], place: LogFile) -> Transcript:
    run = RunBuilder(_message(entry, step) for step, entry in entries.items()).finish(
        "magentic-one", agent="Magentic-One"
    )
    name = place.source.name.removesuffix(".json")
    labels = place.folder.grades.failure_entry(name, place.source.path)
    return with_root_cause(with_ids_from_outside(run, name if labels else ""), labels)


def _message(entry: Any, step: int) -> Message:
    """Here `role` says little: agents appear as `user` to each other."""
    speaker = text(first(entry, "name", "role"))
    if not speaker:
        raise Refused(f"message {step + 1} has no role.")
    content = content_text(at(entry, "content"))
    if speaker in ("human", "user"):
        return Message("user", content, source_step=step)
    # The terminal is a member of the team, whose steps are labelled like any other's.
    failed = speaker in TERMINALS and (
        shows_failure(content) or "Unix exit code: 1" in content[:80]
    )
    return Message("assistant", content, speaker=speaker, is_error=failed, source_step=step)
