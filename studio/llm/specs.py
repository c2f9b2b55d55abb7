"""The models that the operator configured. Everything else refers to them by name."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
from django.conf import settings
from django.db import connection
from msgspec import Struct
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.engines.model import ModelEngine
from memory.errors import Refused
from memory.llm.circuit_breaker import CircuitBreakerClient
from memory.llm.client import ChatClient, Item, ModelSpec, Shape
from memory.llm.file_client import FileClient
from memory.state.requests import Engine
from memory.store.models import Project
from studio.jobs.models import Job
from studio.llm.models import ModelRequest, ModelUsage
from studio.llm.outbox import JobOutbox
from studio.llm.spending import JobCap, JobMeter, StoredReplies

DEFAULT = "default"
EXTRACTIVE = "extractive"
FILES = "file:"
"""Before a model's name: its calls go out in request files, so it need not be configured."""
UNNAMED = "unnamed-model"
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
    if is_by_file(name):
        return _file_spec(name.removeprefix(FILES), tables)
    if not tables:
        raise Refused(
            "No model is configured. Set CUEBOOK_MODEL_URL and CUEBOOK_MODEL, or add one to "
            "settings.toml in the data folder. Request files (--requests) need neither."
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


def is_by_file(name: str) -> bool:
    return name.startswith(FILES)


def file_model(project: Project, name: str = "") -> str:
    """This model by request files. Without a name, the first model or else the one last used."""
    used = ModelRequest.objects.filter(project=project).order_by("-pk")
    name = name.removeprefix(FILES) or next(iter(model_names()), "")
    return FILES + (name or used.values_list("model", flat=True).first() or UNNAMED)


def _file_spec(name: str, tables: dict[str, dict[str, Any]]) -> ModelSpec:
    """A configured model keeps its settings. Batch services all take the newer limit's name."""
    usual = {"model": name, "max_tokens_field": "max_completion_tokens"}
    table = usual | tables.get(name, {}) | {"url": "http://", "key": "", "concurrency": 1}
    table.pop("key_variable", None)
    return replace(_read(table, ModelSpec, f"The model {name!r}"), url="")


def client_for(name: str = "", project: Project | None = None) -> ChatClient:
    """For a call that somebody waits for. With a project, replies are kept in its cache."""
    if is_by_file(name):
        raise Refused("Only a job can use request files. Choose a configured model.")
    return ChatClient(model_spec(name), StoredReplies(project) if project else None)


class _JobClient(CircuitBreakerClient):
    def map(self, call: Callable[[Item], Shape], items: Iterable[Item]) -> list[Shape]:
        """Its threads use the cache and the cap, and must leave no connection behind."""

        def call_and_close(item: Item) -> Shape:
            try:
                return call(item)
            finally:
                connection.close()

        return super().map(call_and_close, items)


def job_client(job: Job, name: str, purpose: ModelUsage.Purpose) -> ChatClient:
    """It draws on the job's cap and its project's cache, and gives up on a server that is down."""
    spec = model_spec(name)
    if is_by_file(name):
        return FileClient(spec, JobOutbox(job, purpose, spec.model))
    meter = JobMeter(job, purpose, spec.model)
    return _JobClient(spec, StoredReplies(job.project), JobCap(job), meter)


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
