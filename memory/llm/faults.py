"""The ways in which a model call fails."""

import re
from typing import Any, Literal

from memory.errors import Refused
from memory.llm.reply import Reply
from memory.text.storable import storable

Fault = Literal[
    "unreachable",
    "denied",
    "timeout",
    "server",
    "rejected",
    "overflow",
    "truncated",
    "cut_off",
    "cut_off_thinking",
    "empty",
    "refusal",
    "malformed",
]

# Providers agree on no code for these, and each words them its own way.
OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|maximum model length|prompt is too long"
    r"|exceeds the maximum number of tokens allowed",
    re.IGNORECASE,
)
NO_ACCESS = re.compile(
    r"insufficient_quota|credit balance is too low|API key not valid|pass a valid API key",
    re.IGNORECASE,
)
FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|Content Exists Risk")


class ModelError(Refused):
    """A call gave nothing that can be used. `reply` holds whatever did come back."""

    def __init__(self, fault: Fault, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.fault = fault
        self.reply = Reply("")

    @property
    def lasting(self) -> bool:
        """Every other call would fail the same way, so a job may as well stop."""
        return self.fault in ("unreachable", "denied")

    @property
    def is_outage(self) -> bool:
        """The fault lies with the server, and not with this prompt or reply."""
        return self.lasting or self.fault in ("server", "timeout")


class CapReached(Refused):
    """The next call could spend more tokens than are left. It stops the work, not just one call."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The next call could pass the cap of {limit:,} tokens. Raise the cap to go on."
        )


class Pending(Exception):
    """The call is in a request file. The work that needs its reply goes on once that has come."""


def forbid_hopeless_retry(response: Any) -> None:
    """An HTTP hook. The openai client retries by status alone unless this header says not to."""
    if response.status_code >= 400:
        response.read()
        if NO_ACCESS.search(response.text) or OVERFLOW.search(response.text):
            response.headers["x-should-retry"] = "false"


def status_error(status: int, body: str) -> ModelError:
    said = storable(" ".join(body.split())[:300])
    if OVERFLOW.search(body):
        return ModelError(
            "overflow",
            f"The prompt is longer than the model's context. Use smaller pages. It said: {said}",
        )
    if status in (401, 402, 403, 404) or NO_ACCESS.search(body):
        return ModelError(
            "denied",
            f"The model server answered {status}. Check the model's URL, name, key and quota. "
            f"It said: {said}",
            status,
        )
    if status == 400 and FILTERED.search(body):
        return ModelError("refusal", f"The model refused to answer: {said}")
    fault: Fault = "server" if status in (408, 409, 429) or status >= 500 else "rejected"
    return ModelError(fault, f"The model server answered {status}: {said}", status)
