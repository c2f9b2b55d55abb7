"""Recorded HTTP requests to Anthropic's or OpenAI's API, with their responses."""

from collections import defaultdict
from collections.abc import Iterator

from memory.files.json_values import Json, as_list, at, first, mapping, text, unpacked, usage_of
from memory.formats.messages.conversation import is_conversation, tool_schemas
from memory.formats.messages.payloads import input_messages, output_messages
from memory.formats.readers.log_file import LogFile
from memory.formats.traces.steps import ModelStep
from memory.formats.traces.stitching import stitch
from memory.transcript import Transcript

STREAMED = "The last reply was streamed, and streams are not read."


def _body(row: Json, side: str) -> Json:
    return mapping(unpacked(at(row, side, "body"))) or mapping(unpacked(row.get(side)))


def recognises(row: Json) -> bool:
    return is_conversation(first(_body(row, "request"), "messages", "input"))


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    """One run for each opening request, as a recording may hold several conversations."""
    conversations: dict[str, list[tuple[Json, ModelStep]]] = defaultdict(list)
    for row in rows.values():
        request, response = _body(row, "request"), _body(row, "response")
        inputs = input_messages(request)
        replied = first(response, "content", "choices", "output")
        history = as_list(first(request, "messages", "input"))
        outputs = output_messages(response, len(history)) if replied else []
        opening = next((message.content for message in inputs if message.role == "user"), "")
        step = ModelStep(None, None, inputs, outputs, usage_of(response.get("usage")))
        conversations[opening].append((row, step))
    for exchanges in conversations.values():
        last, last_step = exchanges[-1]
        request = _body(last, "request")
        is_anthropic = _body(last, "response").get("type") in ("message", "error")
        yield stitch([step for _, step in exchanges]).finish(
            "anthropic"
            if is_anthropic or "/v1/messages" in text(at(last, "request", "url"))
            else "openai-chat",
            model=text(request.get("model")),
            tools=tool_schemas(request.get("tools")),
            incomplete=STREAMED if request.get("stream") and not last_step.outputs else "",
        )
