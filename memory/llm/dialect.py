"""What one server takes, learned from its refusals, so that a URL, a model and a key will do."""

import re
from typing import Any

from memory.llm.spec import ModelSpec
from memory.llm.wire import ChatMessage

THINKING_TOKENS = 8_192
OPTIONAL = {
    "seed": re.compile(r"\bseed\b", re.IGNORECASE),
    "temperature": re.compile(r"\btemperature\b", re.IGNORECASE),
    "response_format": re.compile(
        r"response_format|schema|grammar|structured.output|guided.decoding", re.IGNORECASE
    ),
}
"""The fields that a call can do without, and the words by which a refusal names each."""
OTHER_LIMIT = re.compile(r"\b(?:use|instead:?) \W?max_completion_tokens", re.IGNORECASE)
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""What Gemini takes for a call that it did not make itself."""


class Dialect:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.refused: set[str] = set()
        self.limit_field: str = spec.max_tokens_field
        self.thinks = self.wants_reasoning = self.wants_signatures = False

    def learn(self, fault: str, said: str) -> None:
        if fault == "cut_off_thinking":
            self.thinks = True
        elif fault in ("rejected", "server"):
            if OTHER_LIMIT.search(said):
                self.limit_field = "max_completion_tokens"
            elif "reasoning_content" in said:
                self.wants_reasoning = True
            elif "thought_signature" in said:
                self.wants_signatures = True
            elif named := {name for name, words in OPTIONAL.items() if words.search(said)}:
                self.refused |= named
            elif fault == "rejected":
                # The field that fewest servers know is the likeliest cause of a bare refusal.
                self.refused |= {"response_format"}

    def fit(
        self, fields: dict[str, Any], max_tokens: int, keep_temperature: bool
    ) -> dict[str, Any]:
        """What the operator set in `parameters` is always sent."""
        spec = self._spec
        left_out = {*spec.omit, *self.refused} - set(spec.parameters)
        if keep_temperature:
            left_out.discard("temperature")
        limit = spec.max_output_tokens or max_tokens + self.thinks * THINKING_TOKENS
        kept = {name: value for name, value in fields.items() if name not in left_out}
        messages = list(map(self._completed, fields["messages"]))
        return {self.limit_field: limit} | kept | {"messages": messages}

    def _completed(self, message: ChatMessage) -> ChatMessage:
        """A call from a log, or by another model, lacks what this server would have added."""
        if not (calls := message.get("tool_calls")):
            return message
        if self.wants_reasoning:
            message = {"reasoning_content": ""} | message
        if self.wants_signatures:
            message = message | {"tool_calls": [{"extra_content": UNSIGNED} | calls[0], *calls[1:]]}
        return message
