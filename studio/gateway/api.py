"""The routes that an agent calls. Each answers, and refuses, as its protocol's own server does."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial, wraps
from typing import Annotated, NamedTuple

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import RequestDataTooBig
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt

from annotation.suggestions.refresh import refresh_for_filters
from memory.errors import NotFound, Refused
from memory.files.json_values import Json
from memory.llm.spec import ModelSpec
from memory.store.access import get_project
from memory.store.models import Project, Role, Run
from memory.store.outcomes import set_outcome
from memory.transcript import Outcome
from studio.accounts.credentials import user_of_token
from studio.gateway.live_runs import finish, under
from studio.gateway.models import GatewaySettings
from studio.gateway.protocol.chat import ChatCompletions
from studio.gateway.protocol.interface import ApiProtocol
from studio.gateway.protocol.messages import AnthropicMessages
from studio.gateway.protocol.relay import Relay
from studio.gateway.protocol.request import AgentRequest, read_body
from studio.gateway.protocol.responses import Responses
from studio.gateway.protocol.upstream import (
    GatewayError,
    Upstream,
    explained,
    model_for,
    passed_headers,
)
from studio.gateway.recording import Recording
from studio.gateway.response_histories import history_of
from studio.llm.specs import model_spec
from studio.serving.web import THREADS
from studio.web.errors import status_of
from studio.web.requests import public_url

CHAT, MESSAGES, RESPONSES = PROTOCOLS = ChatCompletions(), AnthropicMessages(), Responses()
THREADS_FOR_PAGES = 16
slots = threading.Semaphore(THREADS - THREADS_FOR_PAGES)


class Caller(NamedTuple):
    user: User
    project: Project
    name: str
    protocol: ApiProtocol


View = Callable[..., HttpResponseBase]
Route = Callable[[HttpRequest, Caller], HttpResponseBase]


def route(method: str) -> Callable[[Route], View]:
    """The token is the API key. Cookies count for nothing here, so there is no CSRF to check."""

    def decorate(answer: Route) -> View:
        @csrf_exempt
        @login_not_required
        @wraps(answer)
        def view(request: HttpRequest, project_name: str, name: str) -> HttpResponseBase:
            try:
                user = _user(request)
                if request.method != method:
                    raise GatewayError(405, f"Use {method} here.", headers={"allow": method})
                project = get_project(user, project_name, Role.REVIEWER)
                return answer(request, Caller(user, project, name, _protocol(request)))
            except RequestDataTooBig:
                error = GatewayError(413, "The request is larger than the gateway takes.")
            except Refused as refusal:
                error = GatewayError(status_of(refusal), str(refusal))
            except GatewayError as passed_on:
                error = passed_on
            return _failed(request, error)

        return view

    return decorate


def rationed(view: View) -> View:
    """Limits gateway calls, so that pages keep some threads. Refusing one takes no query."""

    @wraps(view)
    def within_slots(request: HttpRequest, **names: str) -> HttpResponseBase:
        if not slots.acquire(blocking=False):
            reason = "The gateway is holding as many model calls as it can. Try again shortly."
            return _failed(request, GatewayError(429, reason, headers={"retry-after": "5"}))
        with ExitStack() as held:
            held.callback(slots.release)
            response = view(request, **names)
            if isinstance(response, StreamingHttpResponse):
                response.streaming_content = _Closing(iter(response), held.pop_all().close)
            return response

    return within_slots


@rationed
@route("POST")
def reply(request: HttpRequest, caller: Caller) -> HttpResponseBase:
    protocol, earlier = caller.protocol, partial(history_of, caller.project)
    asked = AgentRequest(protocol, request.body, request.headers, earlier)
    gateway = GatewaySettings.of(caller.project)
    spec = model_spec(gateway.agent_model)
    recording = Recording(gateway, caller.name, asked, spec)
    headers = {"cuebook-run": str(recording.live.run_id)}
    if completion := recording.stored_reply:
        return _answer(asked, completion, headers)
    recorder = recording.recorder()
    commit = partial(recording.commit, recorder, partial(_is_connected, request))
    relay = Relay(_upstream(request, spec), recorder, commit)
    if relay.streams:
        return _stream(_Closing(relay.stream(), relay.close), headers | relay.headers)
    return _answer(asked, relay.whole(), headers | relay.headers)


@rationed
@route("POST")
def passed_on(request: HttpRequest, caller: Caller) -> HttpResponse:
    """A call that makes no turn, such as counting tokens."""
    fields, protocol = read_body(request.body), caller.protocol
    if protocol.previous_field and fields.get(protocol.previous_field):
        earlier = partial(history_of, caller.project)
        fields = AgentRequest(protocol, request.body, history_of=earlier).fields
    spec = model_spec(GatewaySettings.of(caller.project).agent_model)
    body = msgspec.json.encode(fields | {"model": model_for(spec, fields.get("model"))})
    upstream = _upstream(request, spec)
    with closing(upstream.send(body)) as response, explained():
        said = upstream.without_key(response.read())
    return HttpResponse(
        said, headers=passed_headers(response) | {"content-type": "application/json"}
    )


@route("GET")
def models(request: HttpRequest, caller: Caller) -> HttpResponse:
    """One list has the fields of both OpenAI's and Anthropic's."""
    spec = model_spec(GatewaySettings.of(caller.project).agent_model)
    names = [*dict.fromkeys([spec.model, *(n for n in spec.agent_models if "*" not in n)])]
    openai = {"object": "model", "created": 0, "owned_by": "cuebook"}
    anthropic = {"type": "model", "created_at": "1970-01-01T00:00:00Z"}
    data = [{"id": name, "display_name": name, **openai, **anthropic} for name in names]
    ends = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    return _json({"object": "list", "data": data, **ends})


class _PostedOutcome(msgspec.Struct, forbid_unknown_fields=True):
    outcome: Outcome
    reward: Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)] | None = None
    run: Annotated[int, msgspec.Meta(gt=0, lt=2**53)] | None = None


@route("POST")
def outcome(request: HttpRequest, caller: Caller) -> HttpResponse:
    if not under(caller.project, caller.name).exists():
        raise NotFound(f"No run named {caller.name!r} has passed through this project's gateway.")
    try:
        posted = msgspec.json.decode(request.body, type=_PostedOutcome)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refused(
            f'{error}. Send {{"outcome": "success"}}, "failure" or "unknown", '
            'with a "reward" if you have one.'
        ) from error
    with transaction.atomic():
        run = finish(caller.project, caller.name, posted.run).run
        # A reward belongs to the outcome that it came with.
        if set_outcome(run, posted.outcome, caller.user, "gateway") or posted.reward is not None:
            scores = {} if posted.reward is None else {"reward": posted.reward}
            Run.objects.filter(pk=run.pk).update(reward=posted.reward, scores=scores)
    refresh_for_filters(Run.objects.filter(pk=run.pk))
    url = public_url(request, reverse("run", args=[run.pk]))
    return _json({"id": run.pk, "outcome": posted.outcome, "url": url})


@csrf_exempt
@login_not_required
def unsupported(request: HttpRequest, **_: str) -> HttpResponse:
    reason = (
        "The gateway's routes are under /gateway/PROJECT/RUN_NAME/v1: chat/completions, responses, "
        "messages, models and outcome. Anthropic's clients add the /v1 themselves."
    )
    return _failed(request, GatewayError(404, reason))


def _route_of(request: HttpRequest) -> str:
    return request.path_info.rpartition("/v1/")[2]


def _protocol(request: HttpRequest) -> ApiProtocol:
    usual = MESSAGES if "anthropic-version" in request.headers else CHAT
    return next((each for each in PROTOCOLS if _route_of(request).startswith(each.path)), usual)


def _user(request: HttpRequest) -> User:
    bearer = request.headers.get("Authorization", "").partition(" ")[2]
    for token in (bearer, request.headers.get("x-api-key")):
        if token and (user := user_of_token(token)):
            return user
    raise GatewayError(401, "The API key must be a Cuebook token. Get one with `cuebook token`.")


def _upstream(request: HttpRequest, spec: ModelSpec) -> Upstream:
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()  # Waiting agents would use up the connections that pages need.
    query = "?beta=true" if request.GET.get("beta") == "true" else ""
    return Upstream(spec, _protocol(request), _route_of(request) + query, request.headers)


def _is_connected(request: HttpRequest) -> bool:
    """Writing to an agent that has hung up raises nothing, but reading gives an end of file."""
    client = request.META.get("gunicorn.socket")
    try:
        return client is None or client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT) != b""
    except OSError as error:
        return not isinstance(error, ConnectionError)


def _failed(request: HttpRequest, error: GatewayError) -> HttpResponse:
    response = HttpResponse(error.body, status=error.status, headers=error.headers)
    if not error.body:
        said = _protocol(request).error(error.status, error.message, error.code)
        response.content, response["Content-Type"] = json.dumps(said), "application/json"
    elif "json" not in response["Content-Type"]:
        # A model server's HTML must never be a page of this site.
        response["Content-Type"] = "text/plain; charset=utf-8"
    return response


class _Closing:
    """Django closes a response's content even if it was never read, which a generator ignores."""

    def __init__(self, events: Iterator[bytes], close: Callable[[], None]) -> None:
        self._events, self.close = events, close

    def __iter__(self) -> Iterator[bytes]:
        return self._events


def _answer(asked: AgentRequest, completion: Json, headers: dict[str, str]) -> HttpResponseBase:
    if not asked.streams:
        return _json(completion, headers)
    protocol = asked.protocol
    events = [completion] if protocol.is_error(completion) else protocol.events(completion)
    return _stream(iter([*map(protocol.encode, events), protocol.end_of_stream]), headers)


def _stream(events: Iterator[bytes] | _Closing, headers: dict[str, str]) -> HttpResponseBase:
    unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
    return StreamingHttpResponse(events, "text/event-stream", headers=headers | unbuffered)


def _json(body: Json, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(json.dumps(body), "application/json", headers=headers)
