"""Noticing that a server is down, so that long work does not wait out the retries of every call."""

from collections.abc import Sequence
from typing import Any

from memory.llm.client import ChatClient, ModelError, Reply
from memory.llm.wire import ChatMessage

FAILURE_THRESHOLD = 5


class CircuitBreakerClient(ChatClient):
    """After several outages in a row, every call fails at once and `outage` says why."""

    outage: ModelError | None = None
    _in_a_row = 0

    def complete(self, messages: Sequence[ChatMessage], **options: Any) -> Reply:
        if self.outage:
            raise ModelError(self.outage.fault, f"Not sent, as calls kept failing. {self.outage}")
        try:
            reply = super().complete(messages, **options)
        except ModelError as error:
            self._in_a_row = self._in_a_row + 1 if error.is_outage else 0
            if self._in_a_row >= FAILURE_THRESHOLD:
                self.outage = error
            raise
        if not reply.cached:
            self._in_a_row = 0
        return reply
