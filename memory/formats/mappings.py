"""A mapping: a few JMESPath expressions that say where a log of any layout keeps its run."""

import difflib
import json
import math
import re
from functools import lru_cache
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult
from msgspec import Struct

from memory.errors import Refused
from memory.transcript import Role

LONGEST_MAPPING = 20_000
MOST_COPIES = 1000
NOT_EXPRESSIONS = ("name", "roles", "ignore")
_NAME = re.compile(r"\w[\w .&-]{0,39}")
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Mapping(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What is left out is looked for under the usual names."""

    name: str = "mapped"
    """Shown as the runs' format."""

    # Asked of each record.
    when: str = ""
    """Whether the mapping is for this record. By default: if it finds messages or a role."""
    runs: str = ""
    """The list of runs, where a record holds several."""

    # Asked of each run.
    messages: str = ""
    """A list of messages, or of parts to join. Without it, each record is one message."""
    system: str = ""
    tools: str = ""
    task_id: str = ""
    attempt: str = ""
    source_id: str = ""
    """Where each record is one message, those with the same id are one run."""
    benchmark: str = ""
    agent: str = ""
    model: str = ""
    outcome: str = ""
    reward: str = ""
    scores: str = ""
    answer: str = ""

    # Asked of each message.
    role: str = ""
    roles: dict[str, Role] = {}
    """What the log's own names for roles stand for."""
    content: str = ""
    reasoning: str = ""
    speaker: str = ""
    time: str = ""
    calls: str = ""
    result: str = ""
    """What came back, where a step holds both the action and its result."""
    result_id: str = ""
    """On a result: the id of its call."""
    is_error: str = ""

    # Asked of each call.
    call_name: str = ""
    call_arguments: str = ""
    call_id: str = ""
    call_result: str = ""

    ignore: tuple[str, ...] = ()
    """Fields whose text is left out on purpose, and so does not make a run incomplete."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise Refused("The mapping's `name` must be 1 to 40 letters, digits, spaces or dashes.")
        if not (self.messages or self.role or self.roles or self.content or self.ignore):
            raise Refused(
                "The mapping needs `messages`, or `role` and `content` if each record is a message."
            )
        for field in self.__struct_fields__:
            if field not in NOT_EXPRESSIONS and (expression := getattr(self, field)):
                _compiled(field, expression)

    def find(self, field: str, value: Any) -> Any:
        """What the field's expression gives for this value, or None if it has none."""
        if not (expression := getattr(self, field)):
            return None
        try:
            return _compiled(field, expression).search(value)
        except (ValueError, TypeError, OverflowError) as error:
            raise Refused(f"the mapping's `{field}` failed: {_short(error)}") from None


def parse_mapping(written: str | bytes | dict[str, Any]) -> Mapping:
    """A mapping from its JSON. Raises `Refused`, naming the field at fault."""
    try:
        if not isinstance(written, dict):
            if len(written) > LONGEST_MAPPING:
                raise Refused(f"A mapping may have {LONGEST_MAPPING:,} characters at most.")
            written = json.loads(written)
    except (ValueError, RecursionError) as error:
        raise Refused(f"The mapping is not valid JSON: {error}.") from None
    for field in written if isinstance(written, dict) else ():
        if field not in Mapping.__struct_fields__:
            near = difflib.get_close_matches(field, Mapping.__struct_fields__, 1)
            hint = f"Did you mean `{near[0]}`?" if near else "Its fields are in the formats manual."
            raise Refused(f"A mapping has no field `{field[:40]}`. {hint}")
    try:
        return msgspec.convert(written, Mapping)
    except (msgspec.ValidationError, UnicodeError) as error:
        roles = " A role is system, user, assistant or tool." * ("$.roles" in str(error))
        raise Refused(f"The mapping is not valid: {error}.{roles}") from None


@lru_cache(maxsize=512)
def _compiled(field: str, expression: str) -> ParsedResult:
    try:
        compiled = jmespath.compile(expression)
        copies = _copies(compiled.parsed)
    except (JMESPathError, RecursionError) as error:
        raise Refused(
            f"The mapping's `{field}` is not valid JMESPath: {_short(error)} "
            'Write a name that has spaces or dashes in double quotes: "my field".'
        ) from None
    if copies > MOST_COPIES:
        raise Refused(f"The mapping's `{field}` builds too many lists and objects. Simplify it.")
    return compiled


def _copies(node: Any) -> int:
    """At most how often an expression can repeat its input: each `[@, @]` doubles it."""
    children = [child for child in node["children"] if isinstance(child, dict)]
    copies = list(map(_copies, children))
    is_side_by_side = node["type"].startswith(("multi_select", "function"))
    return max(sum(copies), 1) if is_side_by_side else math.prod(copies)


def _short(error: Exception) -> str:
    return str(error).partition("\n")[0].removesuffix(", for expression:")[-200:].rstrip(".:") + "."


def as_expression(path: tuple[str | int, ...]) -> str:
    """A place in a record, as a mapping would name it."""
    steps = (
        f"[{step}]"
        if isinstance(step, int)
        else f".{step if _PLAIN_KEY.fullmatch(step) else json.dumps(step[:80])}"
        for step in path
    )
    return "".join(steps).removeprefix(".")[:300]
