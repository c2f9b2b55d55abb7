"""The settings of a memory. A replay keeps a frozen copy, so fields only get added."""

from msgspec import Struct


class MemorySettings(Struct, frozen=True, kw_only=True):
    """Budgets are in tokens, and count what follows turn 0, which is always kept."""

    policy: str = "sam"
    trigger_tokens: int = 64_000
    """The policy acts when the context grows past this."""
    page_tokens: int = 32_000
    window_tokens: int = 128_000
    """The context never grows past this, recalls and reminders included."""
    tail_tokens: int = 0
    """How much of the latest turns stays in view when pages are made."""
    recall: str = "fold"
    """How a recall is answered: `fold`, an ablation, or `off`."""
    reminders: str = "selective"
    """When the memory agent speaks: `selective`, an ablation, or `off`."""
    tokenizer: str = ""
    """The name of an operator's tokenizer. Empty means that tokens are estimated."""


PAPER = MemorySettings()
