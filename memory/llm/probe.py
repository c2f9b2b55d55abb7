"""Trying a model with one short call, to tell the operator what is wrong with its set-up."""

from msgspec.structs import replace

from memory.llm.client import ChatClient, ModelError, ModelSpec
from memory.llm.connection import served_models

SECONDS = 60
SHOWN_NAMES = 8
QUESTION = [{"role": "user", "content": "Reply with the word OK."}]


def probe(spec: ModelSpec) -> int:
    """The reply's latency in milliseconds. Raises `ModelError`, with the likeliest cause first."""
    quick = replace(spec, retries=0, timeout_seconds=min(spec.timeout_seconds, SECONDS))
    try:
        return ChatClient(quick).complete(QUESTION, max_tokens=16).latency_ms
    except ModelError as error:
        if error.fault in ("cut_off", "cut_off_thinking"):
            return error.reply.latency_ms
        raise ModelError(error.fault, f"{_cause(quick, error)} {error}".strip()) from error


def _cause(spec: ModelSpec, error: ModelError) -> str:
    if error.status in (401, 403):
        return "The key was refused." if spec.key else "The server wants a key, and none is set."
    if error.status == 402:
        return "The account has no credit left."
    if error.status not in (400, 404, 405) and error.fault != "malformed":
        return ""
    names = served_models(spec)
    if names and spec.model not in names:
        return f"The server has no model {spec.model}. It has {', '.join(names[:SHOWN_NAMES])}."
    if not names and error.status != 400:
        return "No chat server answers at this URL. Most end in /v1, without /chat/completions."
    return ""
