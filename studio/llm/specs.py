"""The models that the operator configured. Everything else refers to them by name."""

import os
from collections.abc import Sequence
from typing import Any

import msgspec
from django.conf import settings
from msgspec import Struct

from memory.engines.extractive import ExtractiveEngine
from memory.engines.model import ModelEngine
from memory.errors import Refused
from memory.llm.circuit_breaker import CircuitBreakerClient
from memory.llm.client import ChatClient, ModelSpec
from memory.state.requests import Engine
from memory.store.models import Project
from studio.jobs.models import Job
from studio.llm.models import ModelUsage
from studio.llm.spending import JobCap, JobMeter, StoredReplies

DEFAULT = "default"
EXTRACTIVE = "extractive"
VARIABLES = {"url": "CUEBOOK_MODEL_URL", "model": "CUEBOOK_MODEL", "key": "CUEBOOK_MODEL_KEY"}


class Committee(Struct, frozen=True, forbid_unknown_fields=True):
    """The names of the models that score recalls."""

    committee: tuple[str, ...] = ()
    assessor: str = ""


def _tables() -> dict[str, dict[str, Any]]:
    tables = _read(settings.OPERATOR.get("models", {}), dict[str, dict[str, Any]], "[models]")
    if EXTRACTIVE in tables:
        raise Refused(f"[models.{EXTRACTIVE}] takes the name of an engine. Call it something else.")
    given = {field: os.environ.get(name, "").strip() for field, name in VARIABLES.items()}
    default = tables.get(DEFAULT, {}) | {field: value for field, value in given.items() if value}
    others = {name: table for name, table in tables.items() if name != DEFAULT}
    return {DEFAULT: default, **others} if "url" in default else others


def model_names() -> list[str]:
    """The default model comes first."""
    return list(_tables())


def model_spec(name: str = "") -> ModelSpec:
    """The model of this name, or without one the first."""
    tables = _tables()
    if not tables:
        raise Refused(
            "No model is configured. Set CUEBOOK_MODEL_URL and CUEBOOK_MODEL, or add one to "
            "settings.toml in the data folder."
        )
    name = name or next(iter(tables))
    if name not in tables:
        raise Refused(f"There is no model named {name!r}. Choose from {', '.join(tables)}.")
    table = dict(tables[name])
    if name == DEFAULT and "model" not in table:
        raise Refused("The default model has a URL and no name. Set CUEBOOK_MODEL as well.")
    if (variable := table.pop("key_variable", None)) and "key" not in table:
        if str(variable) not in os.environ:
            raise Refused(f"The key of the model {name!r} is missing. Set {variable}.")
        table["key"] = os.environ[str(variable)].strip()
    return _read(table, ModelSpec, f"The model {name!r}")


def client_for(name: str = "", project: Project | None = None) -> ChatClient:
    """With a project, replies are kept in its cache."""
    return ChatClient(model_spec(name), StoredReplies(project) if project else None)


def job_client(job: Job, name: str, purpose: ModelUsage.Purpose) -> CircuitBreakerClient:
    """It draws on the job's cap and its project's cache, and gives up on a server that is down."""
    spec = model_spec(name)
    meter = JobMeter(job, purpose, spec.model)
    return CircuitBreakerClient(spec, StoredReplies(job.project), JobCap(job), meter)


def engine_named(name: str, project: Project | None = None) -> Engine:
    """The extractive engine for `extractive` or no name, and otherwise the model of that name."""
    if name in ("", EXTRACTIVE):
        return ExtractiveEngine()
    return ModelEngine(client_for(name, project))


def model_choices() -> list[tuple[str, str]]:
    """For a form. People see each model's name, never its address."""
    titles = ((name, str(table.get("model", name))) for name, table in _tables().items())
    return [(name, name if name == title else f"{name} ({title})") for name, title in titles]


def panel(committee: Sequence[str] | None = None, assessor: str | None = None) -> Committee:
    """The models given, or else the operator's choice, or else the first model in both parts."""
    usual = _read(settings.OPERATOR.get("assessment", {}), Committee, "[assessment]")
    first = next(iter(model_names()), "")
    return Committee(
        tuple(committee or usual.committee or [first]), assessor or usual.assessor or first
    )


def _read(value: Any, kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise Refused(f"{what} is not set up as docs/models.md describes: {error}.") from error
