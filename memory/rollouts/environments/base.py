"""What an environment provides. Only plain values cross, so a user's own need not import ours."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from numbers import Real
from typing import Annotated, Any, Literal, Protocol

import msgspec
from msgspec import Meta, Struct

from memory.errors import Refused
from memory.paging.tool import TOOL_NAME
from memory.text.storable import storable, storable_value
from memory.transcript import ToolCall


class Task(Struct, frozen=True):
    id: Annotated[str, Meta(min_length=1, max_length=200)]
    prompt: str
    group: Annotated[str, Meta(max_length=200)] = ""
    """The benchmark or domain. The macro average gives each group the same weight."""
    answers: tuple[str, ...] = ()
    """For reviewers. No prompt ever holds them."""


class Episode(Protocol):
    """The state of the world during one attempt at one task."""

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """Run a tool. A `ValueError` reaches the agent as a tool error."""

    def grade(self, answer: str) -> float:
        """A reward from 0 to 1, where 1 is success. The answer is empty if the agent gave none."""

    def fork(self) -> "Episode":
        """A copy. What happens in one must never show in the other."""


class Environment(Protocol):
    @property
    def instructions(self) -> str:
        """The agent's system prompt."""

    @property
    def tools(self) -> Sequence[dict[str, Any]]:
        """Tool schemas, in OpenAI's shape."""

    def tasks(self) -> Iterable[Task | Mapping[str, Any]]:
        """The same tasks in the same order, every time."""

    def start(self, task_id: str) -> Episode:
        """A fresh episode. To branch from a stored run, the same calls must answer the same."""


class _Function(Struct):
    name: str


class _Tool(Struct):
    type: Literal["function"]
    function: _Function


class _Offer(Struct):
    instructions: str
    tools: list[_Tool]


def check_environment(environment: Environment, name: str) -> None:
    """Refuse one that does not keep to the interface, before any rollout is paid for."""
    for member in ("instructions", "tools", "tasks", "start"):
        if not hasattr(environment, member):
            raise Refused(f"The environment {name!r} has no `{member}`. See docs/experiments.md.")
    try:
        offer = msgspec.convert(environment, _Offer, from_attributes=True)
    except msgspec.ValidationError as error:
        raise Refused(
            f"The environment {name!r} is not as docs/experiments.md describes: {error}."
        ) from error
    if any(tool.function.name == TOOL_NAME for tool in offer.tools):
        raise Refused(f"The environment has a tool named {TOOL_NAME!r}, as SAM has. Rename it.")


def call_tool(episode: Episode, call: ToolCall) -> tuple[str, bool]:
    """The result, and whether it is an error."""
    if isinstance(call.arguments, str):
        return "The arguments are not a JSON object.", True
    try:
        result: object = episode.call(call.name, deepcopy(call.arguments))
    except ValueError as error:
        return storable(str(error)), True
    if not isinstance(result, str):
        raise Refused(
            f"The environment answered {call.name!r} with a {type(result).__name__}. Its `call` "
            "must return text: use json.dumps."
        )
    return storable(result), False


def grade(episode: Episode, answer: str) -> float:
    reward = episode.grade(answer)
    if not (isinstance(reward, Real) and 0 <= float(reward) <= 1):
        raise Refused(f"The environment gave the reward {reward!r}. It must be from 0 to 1.")
    return float(reward)


def tasks_of(environment: Environment) -> dict[str, Task]:
    """The environment's tasks by id, checked."""
    tasks: dict[str, Task] = {}
    for position, given in enumerate(environment.tasks(), 1):
        try:
            task = msgspec.convert(storable_value(msgspec.to_builtins(given)), Task)
        except (msgspec.ValidationError, TypeError) as error:
            raise Refused(f"Task {position} of the environment is not valid: {error}.") from error
        if task.id in tasks:
            raise Refused(f"Two tasks have the id {task.id!r}. Give each task its own.")
        tasks[task.id] = task
    if not tasks:
        raise Refused("The environment has no tasks. Give it at least one.")
    return tasks
