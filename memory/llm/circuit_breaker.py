"""Noticing that a server is down, so that long work does not wait out the retries of every call."""

from memory.llm.client import ChatClient, ChatRequest, ModelError, Reply

FAILURE_THRESHOLD = 5


class CircuitBreakerClient(ChatClient):
    """After several outages or rejections in a row, every call fails at once. `outage` says why."""

    _in_a_row = 0

    def answer(self, request: ChatRequest) -> Reply:
        if self.outage:
            raise ModelError(self.outage.fault, f"Not sent, as calls kept failing. {self.outage}")
        try:
            reply = super().answer(request)
        except ModelError as error:
            is_counted = error.is_outage or error.fault == "rejected"
            self._in_a_row = self._in_a_row + 1 if is_counted else 0
            if self._in_a_row >= FAILURE_THRESHOLD:
                self.outage = error
            raise
        if not reply.cached:
            self._in_a_row = 0
        return reply
