"""Recorded HTTP requests to a model's API, with their responses."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple

from msgspec.structs import replace

from memory.files.json_values import (
    Json,
    as_list,
    at,
    first,
    mapping,
    objects,
    text,
    unpacked,
    usage_of,
)
from memory.formats.messages.actions import with_text_actions
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import is_conversation, system_prompt, tool_schemas
from memory.formats.messages.payloads import input_messages, output_messages
from memory.formats.readers.log_file import LogFile
from memory.formats.traces.steps import ModelStep
from memory.formats.traces.stitching import stitch
from memory.transcript import Transcript

STREAMED = "The last reply was streamed, and streams are not read."
NO_START = "It continues a response that is not in the recording."
ENDINGS = ("response.completed", "response.failed", "response.incomplete")


class _Exchange(NamedTuple):
    request: Json
    response: Json
    url: str


def _body(row: Json, side: str) -> Json:
    return mapping(unpacked(at(row, side, "body"))) or mapping(unpacked(row.get(side)))


def _history(request: Json) -> Any:
    return first(request, "messages", "input", "contents")


def recognises(row: Json) -> bool:
    request = _body(row, "request")
    is_prompt = isinstance(request.get("input"), str) and "output" in _body(row, "response")
    return is_prompt or is_conversation(_history(request))


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    """A recording may hold several conversations."""
    exchanges = [exchange for row in rows.values() for exchange in _exchanges(row)]
    continued = {_previous(exchange) for exchange in exchanges} - {""}
    chained: list[_Exchange] = []
    whole: list[_Exchange] = []
    for exchange in exchanges:
        is_link = _previous(exchange) or text(exchange.response.get("id")) in continued
        (chained if is_link else whole).append(exchange)
    yield from _read_repeating(whole)
    yield from _read_chains(chained)


def _exchanges(row: Json) -> list[_Exchange]:
    """One, unless the row is a WebSocket that carried several."""
    url = text(at(row, "request", "url"))
    sent = [e for e in objects(at(row, "request", "ws_events")) if "input" in e]
    if not sent:
        return [_Exchange(_body(row, "request"), _body(row, "response"), url)]
    responses, items = [], []
    for event in objects(at(row, "response", "ws_events")):
        if event.get("type") == "response.output_item.done":
            items.append(event.get("item"))
        elif event.get("type") in ENDINGS:
            response = mapping(event.get("response"))
            responses.append(response | {"output": response.get("output") or items})
            items = []
    answers = chain(responses, [{"output": items}], repeat({}))
    return [_Exchange(request, answer, url) for request, answer in zip(sent, answers, strict=False)]


def _previous(exchange: _Exchange) -> str:
    return text(exchange.request.get("previous_response_id"))


def _read_repeating(exchanges: list[_Exchange]) -> Iterator[Transcript]:
    """Each request repeats the history, so its opening tells which conversation it is of."""
    conversations: list[list[tuple[_Exchange, ModelStep]]] = []
    latest: dict[str, list[tuple[_Exchange, ModelStep]]] = {}
    for exchange in exchanges:
        request, response, _ = exchange
        inputs = input_messages(request)
        replied = first(response, "content", "choices", "output", "candidates", "message")
        outputs = output_messages(response, len(as_list(_history(request)))) if replied else []
        usage = usage_of(first(response, "usage", "usageMetadata"))
        step = ModelStep(None, None, inputs, outputs, usage)
        opening = next((message.content for message in inputs if message.role == "user"), "")
        earlier = latest.get(opening)
        # Starting afresh after a reply is another attempt. After none, it is a retry.
        if earlier is None or (step.is_fresh and earlier[-1][1].outputs):
            latest[opening] = []
            conversations.append(latest[opening])
        latest[opening].append((exchange, step))
    for conversation in conversations:
        (request, response, url), last_step = conversation[-1]
        is_anthropic = response.get("type") in ("message", "error") or "/v1/messages" in url
        yield stitch([step for _, step in conversation]).finish(
            "anthropic" if is_anthropic else "openai-chat",
            model=text(request.get("model")),
            tools=tool_schemas(request.get("tools") or at(request, "toolConfig", "tools")),
            incomplete=STREAMED if request.get("stream") and not last_step.outputs else "",
        )


def _read_chains(exchanges: list[_Exchange]) -> Iterator[Transcript]:
    """Each request has only what is new, and names the response before it. A fork is two runs."""
    links: list[tuple[_Exchange, int | None]] = []
    by_id: dict[str, int] = {}
    for exchange in exchanges:
        links.append((exchange, by_id.get(_previous(exchange))))
        if response_id := text(exchange.response.get("id")):
            by_id[response_id] = len(links) - 1
    parents = {parent for _, parent in links}
    for end in (number for number in range(len(links)) if number not in parents):
        exchange, parent = links[end]
        backwards = [exchange]
        while parent is not None:
            exchange, parent = links[parent]
            backwards.append(exchange)
        yield _read_chain(backwards[::-1])


def _read_chain(exchanges: list[_Exchange]) -> Transcript:
    messages = system_prompt(exchanges[0].request.get("instructions"))
    for request, response, _ in exchanges:
        messages += input_messages({"input": request.get("input")})
        outputs = output_messages(response) if response.get("output") else []
        usage = usage_of(response.get("usage"))
        messages += [replace(reply, usage=usage) for reply in outputs[:1]] + outputs[1:]
    last = exchanges[-1]
    is_streamed = last.request.get("stream") and not last.response.get("output")
    return RunBuilder(replace(m, source_step=None) for m in with_text_actions(messages)).finish(
        "openai-responses",
        model=text(last.request.get("model") or last.response.get("model")),
        tools=tool_schemas(last.request.get("tools") or exchanges[0].request.get("tools")),
        incomplete=NO_START if _previous(exchanges[0]) else STREAMED if is_streamed else "",
    )
