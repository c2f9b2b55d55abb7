"""What Cuebook has to know about a trainer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from annotation.datasets.examples import Example
from annotation.datasets.recipe import Recipe, Rows

Row = dict[str, Any]


class Limits(NamedTuple):
    """Length settings, in tokens, under which no row is cut."""

    row: int
    prompt: int
    reply: int


class UnsupportedExample(Exception):
    """The trainer would skip or mangle this example. The message is the reason to count."""


def no_files(recipe: Recipe, splits: Sequence[str]) -> dict[str, str]:
    return {}


@dataclass(frozen=True, kw_only=True)
class Trainer:
    title: str
    suffix: str
    shapes: Mapping[str, Callable[[Example], Row]]
    """By the kind of dataset."""
    command: Callable[[Recipe, Limits, Mapping[str, int]], str]
    """How to train from inside the dataset's folder, given the rows of each split that has any."""
    extra_files: Callable[[Recipe, Sequence[str]], dict[str, str]] = no_files
    cannot_teach: Mapping[Rows, str] = field(default_factory=dict)
    native_tool_calls: bool = True
    extra_columns: bool = True
    """Where a row may hold nothing more, its source goes into a file beside it."""


def shell_command(*lines: str) -> str:
    return " \\\n  ".join(line for line in lines if line)
