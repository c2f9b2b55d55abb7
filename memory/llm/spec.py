"""A model as the operator describes it. Addresses never come from a form or a log."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(gt=0)]


class ModelSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: Annotated[str, Meta(pattern=r"^https?://")]
    """The server's base URL, ending in `/v1`. A model that is reached by files has none."""
    model: str
    """The server's name for the model."""
    key: str = ""
    timeout_seconds: Annotated[float, Meta(gt=0)] = 600
    retries: Annotated[int, Meta(ge=0)] = 3
    concurrency: Positive = 4
    """How many requests one worker, web process or command has open to this server at once."""
    max_output_tokens: Positive | None = None
    """Replaces each call's own limit. Without it, a model that is seen to think gets more."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """Ollama ignores the second. A server that asks for it gets it without this setting."""
    context_tokens: Positive | None = None
    """When given, a prompt that cannot fit is refused without being sent."""
    detect_truncation: bool = True
    """Fail a call when the server counts far fewer prompt tokens than were sent."""
    bank_tools: bool = False
    """Also offer the bank operations as tools, for a model that was trained to call them."""
    scrub: bool = True
    """Remove credentials from what is sent."""
    omit: tuple[Literal["seed", "temperature", "response_format"], ...] = ()
    """Never sent. A field that the server refuses by name is left out without this setting."""
    agent_models: tuple[str, ...] = ()
    """The server's other models that an agent may ask the gateway for. `*` stands for any text."""
    parameters: dict[str, Any] = {}
    """Added to every request, over Cuebook's own values."""

    def room_for(self, tokens: int) -> int:
        """How many of these tokens a prompt may quote: at most half of the model's context."""
        return min(tokens, self.context_tokens // 2) if self.context_tokens else tokens

    def __repr__(self) -> str:
        return f"ModelSpec(url={self.url!r}, model={self.model!r})"
