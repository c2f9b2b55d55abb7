"""What came back from one call."""

from msgspec import Struct

from memory.transcript import Message, ToolCall, Usage


class Reply(Struct, frozen=True, omit_defaults=True):
    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    """Arguments that are not a JSON object stay as the text that the model wrote."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    latency_ms: int = 0
    cached: bool = False
    as_sent: str = ""
    """See `Message.as_sent`."""

    @property
    def message(self) -> Message:
        usage = Usage(self.prompt_tokens, self.completion_tokens)
        return Message(
            "assistant",
            self.text,
            self.reasoning,
            self.tool_calls,
            usage=usage,
            as_sent=self.as_sent,
        )
