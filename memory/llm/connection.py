"""One request to a model server. The openai client does the retrying."""

import threading
import time
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from memory.llm.faults import ModelError, forbid_hopeless_retry, status_error
from memory.llm.slots import slot
from memory.llm.spec import ModelSpec

if TYPE_CHECKING:
    from openai import OpenAI

CONNECT_SECONDS = 10
_connecting = threading.Lock()


class _Listing(msgspec.Struct):
    data: list[dict[str, Any]]


def post(spec: ModelSpec, request: dict[str, Any]) -> tuple[bytes, int]:
    """The answer's body and its latency in milliseconds, retries included."""
    import openai

    server = _connect(spec.url, spec.key)
    server = server.with_options(
        timeout=openai.Timeout(spec.timeout_seconds, connect=CONNECT_SECONDS),
        max_retries=spec.retries,
    )
    try:
        with slot(spec):
            started = time.monotonic()
            body = server.post("/chat/completions", body=request, cast_to=bytes)
            return body, round((time.monotonic() - started) * 1000)
    except openai.APIStatusError as error:
        said = error.response.text
        raise status_error(
            error.status_code, said.replace(spec.key, "[key]") if spec.key else said
        ) from error
    except openai.APITimeoutError as error:
        reason = f"The model gave no reply in {spec.timeout_seconds:g} seconds."
        raise ModelError("timeout", reason) from error
    except openai.APIConnectionError as error:
        reason = f"The server of {spec.model} cannot be reached. Check its URL and that it runs."
        raise ModelError("unreachable", reason) from error


def served_models(spec: ModelSpec) -> list[str]:
    """The names that the server lists. Some list none."""
    import openai

    server = _connect(spec.url, spec.key).with_options(timeout=CONNECT_SECONDS, max_retries=0)
    try:
        listed = msgspec.json.decode(server.get("/models", cast_to=bytes), type=_Listing)
    except (openai.APIError, msgspec.DecodeError):
        return []
    return [model["id"] for model in listed.data if isinstance(model.get("id"), str)]


def _connect(url: str, key: str) -> "OpenAI":
    """One pool for each server, however many clients a process makes."""
    with _connecting:
        return _connection(url, key)


@cache
def _connection(url: str, key: str) -> "OpenAI":
    import openai

    http = openai.DefaultHttpxClient(event_hooks={"response": [forbid_hopeless_retry]})
    # Without a key of our own, the client would send OPENAI_API_KEY to whatever server this is.
    return openai.OpenAI(base_url=url, api_key=key or "none", http_client=http)
