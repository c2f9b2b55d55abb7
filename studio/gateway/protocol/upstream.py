"""The operator's model server. Nothing is retried here: the agent's own client does that."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING

from memory.files.json_values import Json, at, mapping, text, unpacked
from memory.llm.connection import CONNECT_SECONDS
from memory.llm.spec import ModelSpec
from studio.gateway.protocol.interface import ApiProtocol

if TYPE_CHECKING:
    import httpx

# Both are prefixes. Neither has credentials, cookies, or the account that a key is billed to.
AGENTS_HEADERS = (
    *("anthropic-beta", "anthropic-version", "x-app", "x-claude-code-", "user-agent"),
    *("openai-beta", "x-openai-", "x-codex-", "x-client-request-id", "originator"),
    *("session-id", "session_id", "thread-id", "x-stainless-"),
)
SERVERS_HEADERS = (
    *("content-type", "retry-after", "x-should-retry", "x-request-id", "request-id"),
    *("x-ratelimit-", "anthropic-ratelimit-", "x-codex-", "openai-model"),
)


@dataclass(eq=False)
class GatewayError(Exception):
    """An answer that is no turn of the run: our own `message`, or the model server's `body`."""

    status: int
    message: str = ""
    code: str | None = None
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    is_event: bool = False
    """The body came as an event of a stream."""

    def event(self, protocol: ApiProtocol) -> Json:
        """For a stream that has begun, whose status can no longer change."""
        said = self.body.decode(errors="replace")
        parsed = mapping(unpacked(said))
        if self.is_event and parsed:
            return parsed
        message = self.message or text(at(parsed, "error", "message")) or said
        return protocol.error_event(self.status, message) | (parsed if "error" in parsed else {})


class Upstream:
    """One route of the model's server, as one request of an agent's reaches it."""

    def __init__(
        self, spec: ModelSpec, protocol: ApiProtocol, route: str, headers: Mapping[str, str]
    ) -> None:
        self._spec, self._url = spec, f"{spec.url.rstrip('/')}/{route}"
        agents = {name.lower(): value for name, value in headers.items() if value.isascii()}
        self._headers = {
            "content-type": "application/json",
            **protocol.headers(spec.key),
            **{name: value for name, value in agents.items() if name.startswith(AGENTS_HEADERS)},
        }

    def send(self, body: bytes) -> "httpx.Response":
        """A successful response, with its body still to be read. The caller closes it."""
        import httpx

        timeout = httpx.Timeout(self._spec.timeout_seconds, connect=CONNECT_SECONDS)
        request = _client().build_request(
            "POST", self._url, content=body, headers=self._headers, timeout=timeout
        )
        with explained():
            response = _client().send(request, stream=True)
            if response.is_success:
                return response
            said = self.without_key(response.read())
        status = response.status_code if response.is_error else 502
        reason = "" if said else f"The model server answered {response.status_code}."
        raise GatewayError(status, reason, body=said, headers=passed_headers(response))

    def without_key(self, said: bytes) -> bytes:
        """A server's error may repeat the operator's key, which an agent must not learn."""
        return said.replace(self._spec.key.encode(), b"[key]") if self._spec.key else said


def model_for(spec: ModelSpec, asked: object) -> str:
    """The agent's own choice of model if the operator allows it, and otherwise the operator's."""
    if isinstance(asked, str) and asked.isprintable():
        return asked if any(fnmatchcase(asked, each) for each in spec.agent_models) else spec.model
    return spec.model


def passed_headers(response: "httpx.Response") -> dict[str, str]:
    return {k: v for k, v in response.headers.items() if k.startswith(SERVERS_HEADERS)}


@contextmanager
def explained() -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.TimeoutException as error:
        raise GatewayError(504, "The model server did not answer in time.") from error
    except httpx.HTTPError as error:
        reason = f"The connection to the model server failed ({type(error).__name__})."
        raise GatewayError(502, reason) from error


@cache
def _client() -> "httpx.Client":
    import httpx

    return httpx.Client(limits=httpx.Limits(max_connections=None, max_keepalive_connections=64))
