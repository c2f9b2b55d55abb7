"""What a replay's stored events say about its model calls."""

import re
from collections.abc import Sequence

from memory.events import AnyEvent, Failure, ModelCall

# A stored failure keeps only its reason, which the model client words in one of these ways.
OUTAGE = re.compile(
    r"Not sent, as calls kept failing"
    r"|The model server answered (?:40[13489]|429|5\d\d|\d{3}\. Check the model's URL)"
    r"|The model gave no reply in"
    r"|The server of .{1,500} cannot be reached"
)


def was_made(call: ModelCall) -> bool:
    """False for a call that failed before it was sent. It took neither time nor tokens."""
    return bool(call.latency_ms or call.prompt_tokens or call.reply)


def is_complete(events: Sequence[AnyEvent]) -> bool:
    """False if an outage left gaps in these events, or if every model call failed."""
    failures = [event for event in events if isinstance(event, Failure) and event.calls]
    if any(OUTAGE.match(failure.reason) for failure in failures):
        return False
    return not failures or any(event.calls for event in events if not isinstance(event, Failure))
