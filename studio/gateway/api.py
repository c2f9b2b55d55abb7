"""The routes that an agent calls. They answer as an OpenAI-compatible server does."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial, wraps
from typing import Annotated

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import RequestDataTooBig
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt

from memory.errors import NotFound, Refused
from memory.files.json_values import Json
from memory.store.access import get_project
from memory.store.models import Project, Role, Run
from memory.store.outcomes import set_outcome
from memory.transcript import Outcome
from studio.accounts.credentials import user_of_token
from studio.gateway.models import GatewaySettings
from studio.gateway.protocol.chat import ChatRequest
from studio.gateway.protocol.relay import Relay
from studio.gateway.protocol.streams import as_stream
from studio.gateway.protocol.upstream import UpstreamError
from studio.gateway.recording import Recording, find_live_run
from studio.llm.specs import model_spec
from studio.serving.web import THREADS
from studio.web.errors import status_of
from studio.web.requests import public_url

THREADS_FOR_PAGES = 16
slots = threading.Semaphore(THREADS - THREADS_FOR_PAGES)

View = Callable[..., HttpResponseBase]
Route = Callable[[HttpRequest, User, Project, str], HttpResponseBase]


def route(method: str) -> Callable[[Route], View]:
    """The token is the API key. Cookies count for nothing here, so there is no CSRF to check."""

    def decorate(answer: Route) -> View:
        @csrf_exempt
        @login_not_required
        @wraps(answer)
        def view(request: HttpRequest, project_name: str, name: str) -> HttpResponseBase:
            try:
                user = user_of_token(request.headers.get("Authorization", "").partition(" ")[2])
                if user is None:
                    reason = "The API key must be a Cuebook token. Get one with `cuebook token`."
                    raise UpstreamError.saying(401, reason)
                if request.method != method:
                    raise UpstreamError.saying(405, f"Use {method} here.", allow=method)
                return answer(request, user, get_project(user, project_name, Role.REVIEWER), name)
            except RequestDataTooBig:
                error = UpstreamError.saying(413, "The request is larger than the gateway takes.")
            except Refused as refusal:
                error = UpstreamError.saying(status_of(refusal), str(refusal))
            except UpstreamError as passed_on:
                error = passed_on
            return _failed(error)

        return view

    return decorate


def rationed(view: View) -> View:
    """Leaves threads for the pages. A call that finds none costs no query, as it will be back."""

    @wraps(view)
    def within_slots(request: HttpRequest, **names: str) -> HttpResponseBase:
        if not slots.acquire(blocking=False):
            reason = "The gateway is holding as many model calls as it can. Try again shortly."
            return _failed(UpstreamError.saying(429, reason, **{"retry-after": "5"}))
        with ExitStack() as held:
            held.callback(slots.release)
            response = view(request, **names)
            if isinstance(response, StreamingHttpResponse):
                response.streaming_content = _Closing(iter(response), held.pop_all().close)
            return response

    return within_slots


@rationed
@route("POST")
def completions(request: HttpRequest, user: User, project: Project, name: str) -> HttpResponseBase:
    chat = ChatRequest(request.body)
    gateway = GatewaySettings.of(project)
    spec = model_spec(gateway.agent_model)
    recording = Recording(gateway, name, chat, spec)
    headers = {"cuebook-run": str(recording.live.run.pk)}
    if completion := recording.known_answer:
        return _answer(chat, completion, headers)
    recorder = recording.recorder()
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()  # Waiting agents would use up the connections that pages need.
    relay = Relay(spec, recorder, partial(recording.commit, recorder))
    if relay.streams:
        return _stream(_Closing(relay.stream(), relay.close), headers | relay.headers)
    return _answer(chat, relay.whole(), headers | relay.headers)


def _failed(error: UpstreamError) -> HttpResponse:
    response = HttpResponse(error.body, status=error.status, headers=error.headers)
    # A model server's HTML must never be a page of this site.
    if "json" not in response["Content-Type"]:
        response["Content-Type"] = "text/plain; charset=utf-8"
    return response


class _Closing:
    """Django closes a response's content even if it was never read, which a generator ignores."""

    def __init__(self, events: Iterator[bytes], close: Callable[[], None]) -> None:
        self._events, self.close = events, close

    def __iter__(self) -> Iterator[bytes]:
        return self._events


def _answer(chat: ChatRequest, completion: Json, headers: dict[str, str]) -> HttpResponseBase:
    if chat.streams:
        return _stream(as_stream(completion), headers)
    return _json(completion, headers)


def _stream(events: Iterator[bytes] | _Closing, headers: dict[str, str]) -> HttpResponseBase:
    unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
    return StreamingHttpResponse(events, "text/event-stream", headers=headers | unbuffered)


def _json(body: Json, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(json.dumps(body), "application/json", headers=headers)


@route("GET")
def models(request: HttpRequest, user: User, project: Project, name: str) -> HttpResponse:
    spec = model_spec(GatewaySettings.of(project).agent_model)
    model = {"id": spec.model, "object": "model", "created": 0, "owned_by": "cuebook"}
    return _json({"object": "list", "data": [model]})


class _Grade(msgspec.Struct, forbid_unknown_fields=True):
    outcome: Outcome
    reward: Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)] | None = None


@route("POST")
def outcome(request: HttpRequest, user: User, project: Project, name: str) -> HttpResponse:
    live = find_live_run(project, name)
    if live is None:
        raise NotFound(f"No run named {name!r} has passed through this project's gateway.")
    try:
        grade = msgspec.json.decode(request.body, type=_Grade)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refused(
            f'{error}. Send {{"outcome": "success"}}, "failure" or "unknown", '
            'with a "reward" if you have one.'
        ) from error
    with transaction.atomic():
        set_outcome(live.run, grade.outcome, user, "gateway")
        if grade.reward is not None:
            Run.objects.filter(pk=live.run_id).update(reward=grade.reward)
    url = public_url(request, reverse("run", args=[live.run_id]))
    return _json({"id": live.run_id, "outcome": grade.outcome, "url": url})


@csrf_exempt
@login_not_required
def unsupported(request: HttpRequest, **_: str) -> HttpResponse:
    reason = (
        "The gateway's base URL is /gateway/PROJECT/RUN_NAME/v1. Under it are chat/completions, "
        "models and outcome, and nothing else."
    )
    return _failed(UpstreamError.saying(404, reason))
