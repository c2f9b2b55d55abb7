"""The operator's model server. Nothing is retried here: the agent's own client does that."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from memory.llm.connection import CONNECT_SECONDS
from memory.llm.spec import ModelSpec

if TYPE_CHECKING:
    import httpx

PASSED_HEADERS = ("content-type", "retry-after", "x-should-retry", "x-request-id", "x-ratelimit-")


class UpstreamError(Exception):
    """An answer that goes to the agent as it is, and is no turn of the run."""

    def __init__(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        super().__init__(status)
        self.status, self.body, self.headers = status, body, headers

    @classmethod
    def saying(cls, status: int, message: str, **headers: str) -> "UpstreamError":
        """The gateway's own error, in the shape that OpenAI's clients read."""
        error = {"message": message, "type": "cuebook_error", "param": None, "code": None}
        body = json.dumps({"error": error}).encode()
        return cls(status, body, {"content-type": "application/json", **headers})


def send(spec: ModelSpec, body: bytes) -> "httpx.Response":
    """A successful response, with its body still to be read. The caller closes it."""
    import httpx

    headers = {"content-type": "application/json"}
    if spec.key:
        headers["authorization"] = f"Bearer {spec.key}"
    request = _client().build_request(
        "POST",
        f"{spec.url.rstrip('/')}/chat/completions",
        content=body,
        headers=headers,
        timeout=httpx.Timeout(spec.timeout_seconds, connect=CONNECT_SECONDS),
    )
    with explained():
        response = _client().send(request, stream=True)
        if response.is_success:
            return response
        said = response.read()
    status = response.status_code if response.is_error else 502
    raise UpstreamError(status, without_key(spec, said), passed_headers(response))


def without_key(spec: ModelSpec, said: bytes) -> bytes:
    """A server's error may repeat the operator's key, which an agent must not learn."""
    return said.replace(spec.key.encode(), b"[key]") if spec.key else said


def passed_headers(response: "httpx.Response") -> dict[str, str]:
    return {k: v for k, v in response.headers.items() if k.startswith(PASSED_HEADERS)}


@contextmanager
def explained() -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.TimeoutException as error:
        raise UpstreamError.saying(504, "The model server did not answer in time.") from error
    except httpx.HTTPError as error:
        reason = f"The connection to the model server failed ({type(error).__name__})."
        raise UpstreamError.saying(502, reason) from error


@cache
def _client() -> "httpx.Client":
    import httpx

    return httpx.Client(limits=httpx.Limits(max_connections=None, max_keepalive_connections=64))
