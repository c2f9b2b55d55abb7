"""The environments that the operator named. Everything else refers to them by name."""

import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from django.conf import settings

from memory.errors import Refused
from memory.rollouts.design import MULTIHOP, SCRIPTED, Design
from memory.rollouts.environments.base import Environment, check_environment
from memory.rollouts.environments.documents import Documents
from memory.rollouts.environments.multihop import MultiHop

DOCUMENTS = "documents"
BUILT_IN: dict[str, Callable[..., Environment]] = {MULTIHOP: MultiHop, DOCUMENTS: Documents}
PATH_OPTIONS = ("folder", "questions")


def _tables() -> dict[str, dict[str, Any]]:
    try:
        named = settings.OPERATOR.get("environments", {})
        return {MULTIHOP: {}} | msgspec.convert(named, dict[str, dict[str, Any]])
    except msgspec.ValidationError as error:
        raise Refused(
            f"[environments] in settings.toml needs a table for each environment: {error}."
        ) from error


def environment_names() -> list[str]:
    return list(_tables())


def open_environment(design: Design) -> Environment:
    name, tables = design.environment, _tables()
    if name not in tables and not (name == DOCUMENTS and design.environment_options):
        raise Refused(
            f"There is no environment named {name!r}. Choose from {', '.join(tables)}, or add it "
            "to settings.toml."
        )
    options = tables.get(name, {}) | design.environment_options
    kind = options.pop("class", name)
    if kind == MULTIHOP:
        options = {"seed": design.seed, "count": design.tasks} | options
    try:
        if kind == DOCUMENTS:
            options |= {key: str(_path(options[key])) for key in PATH_OPTIONS if key in options}
        environment = (BUILT_IN.get(kind) or _imported(kind))(**options)
    except (ImportError, AttributeError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise Refused(
            f"The environment {name!r} could not be made: {error}. Check its `class` and its "
            "options in settings.toml."
        ) from error
    check_environment(environment, name)
    if design.agent == SCRIPTED and not isinstance(environment, MultiHop):
        raise Refused(
            f"The scripted agent can do only generated tasks. Choose a model to act in {name!r}."
        )
    return environment


def _path(given: str) -> Path:
    """Counted from the data folder, since a command and a worker start in different folders."""
    return settings.HOME / Path(given).expanduser()


def _imported(reference: str) -> Callable[..., Environment]:
    """`package.module:Class`, or `path/to/file.py:Class`."""
    place, _, name = reference.rpartition(":")
    if not place.endswith(".py"):
        return pkgutil.resolve_name(reference)
    path = _path(place)
    spec = importlib.util.spec_from_file_location(f"cuebook_environment_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)
