"""tau-bench and tau2 results."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from memory.errors import Refused
from memory.files.json_values import (
    Json,
    as_list,
    at,
    identifier,
    mapping,
    moment,
    number,
    objects,
    present,
    text,
    unpacked,
)
from memory.formats.messages.actions import with_text_actions
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import read_conversation, system_prompt
from memory.formats.readers.labels import with_root_cause
from memory.formats.readers.log_file import LogFile
from memory.grades.outcomes import outcome_of
from memory.grades.scores import named_scores
from memory.transcript import Message, Transcript

DOMAIN = re.compile(r"#\s*(\w+) agent policy", re.IGNORECASE)


def recognises_tau(record: Json) -> bool:
    return "traj" in record and "task_id" in record


def read_tau(record: Json, place: LogFile) -> Iterator[Transcript]:
    entries = as_list(unpacked(record["traj"]))
    if not entries and (error := at(record, "info", "error")):
        raise Refused(f"the run has no messages, as it crashed: {text(error)[:200]}")
    messages = with_text_actions(read_conversation(enumerate(entries)))
    # Task ids restart in each domain, which only the policy's heading names.
    domain = DOMAIN.match(messages[0].content) if messages else None
    reward = number(record.get("reward"))
    run = RunBuilder(messages).finish(
        "tau-bench",
        task_id=identifier(record["task_id"]),
        attempt=identifier(record.get("trial")),
        benchmark=f"tau-bench/{domain[1].lower()}" if domain else "tau-bench",
        reward=reward,
        outcome=outcome_of(reward),
        scores=named_scores({"reward": reward}),
        answer_key=present(
            task=at(record, "info", "task"), grading=at(record, "info", "reward_info")
        ),
    )
    # AgentRx numbers its messages. Other runs of the same task must not get its labels.
    if all("index" in entry for entry in entries):
        entry = place.folder.grades.failure_entry(run.task_id, place.source.path)
        run = with_root_cause(run, entry)
    yield run


def recognises_tau2(record: Json) -> bool:
    is_simulation = {"task_id", "termination_reason", "messages", "reward_info"} <= record.keys()
    return is_simulation or (isinstance(record.get("simulations"), list) and "info" in record)


def read_tau2(record: Json, place: LogFile) -> Iterator[Transcript | Refused]:
    if "simulations" not in record:
        results = place.load("../results.json")
        yield _read_simulation(record, results, _tasks_by_id(results))
        return
    tasks = _tasks_by_id(record)
    for position, simulation in enumerate(objects(record["simulations"]), 1):
        try:
            yield _read_simulation(simulation, record, tasks)
        except Refused as error:
            yield Refused(f"simulation {position}: {error}")


def _tasks_by_id(results: Json | None) -> dict[str, Json]:
    return {identifier(task.get("id")): task for task in objects(at(results, "tasks"))}


def _read_simulation(simulation: Json, results: Json | None, tasks: dict[str, Json]) -> Transcript:
    environment = at(results, "info", "environment_info")
    entries = [
        (step, entry)
        for step, message in enumerate(as_list(simulation.get("messages")))
        for entry in as_list(at(message, "tool_messages")) or [message]
    ]
    policy = system_prompt(simulation.get("policy") or at(environment, "policy"))
    task_id = identifier(simulation.get("task_id"))
    reward = number(at(simulation, "reward_info", "reward"))
    breakdown = mapping(at(simulation, "reward_info", "reward_breakdown"))
    is_invalid = simulation.get("termination_reason") == "infrastructure_error"
    return RunBuilder(policy + _with_private_calls(read_conversation(entries))).finish(
        "tau2",
        task_id=task_id,
        attempt=identifier(simulation.get("trial")),
        source_id=text(simulation.get("id")),
        benchmark=f"tau2/{text(at(environment, 'domain_name'))}".rstrip("/"),
        agent=text(at(results, "info", "agent_info", "implementation")),
        model=text(at(results, "info", "agent_info", "llm")),
        reward=reward,
        outcome="unknown" if is_invalid else outcome_of(reward),
        scores=named_scores({"reward": reward, **breakdown}),
        invalid="infrastructure failure" if is_invalid else "",
        started_at=moment(simulation.get("start_time")),
        metadata=present(
            termination=simulation.get("termination_reason"),
            cost=simulation.get("agent_cost"),
            duration=simulation.get("duration"),
        ),
        answer_key=present(task=tasks.get(task_id), grading=simulation.get("reward_info")),
    )


def _with_private_calls(messages: list[Message]) -> list[Message]:
    """The simulated user has tools of its own, and the agent sees neither call nor result."""
    marked, is_users = [], False
    for message in messages:
        if message.role != "tool":
            is_users = message.role == "user" and bool(message.tool_calls)
        marked.append(replace(message, unseen="private") if is_users else message)
    return marked
