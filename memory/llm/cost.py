"""What some model calls would cost."""

from dataclasses import dataclass


@dataclass
class CostEstimate:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    """A guess: texts as long as they are allowed to be, and no thinking."""
    longest_prompt: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __str__(self) -> str:
        return (
            f"About {self.tokens:,} tokens in {self.calls:,} calls: {self.prompt_tokens:,} read "
            f"and {self.completion_tokens:,} written. Longest prompt: {self.longest_prompt:,}."
        )

    def add(self, read: int, written: int) -> None:
        self.calls += 1
        self.prompt_tokens += read
        self.completion_tokens += written
        self.longest_prompt = max(self.longest_prompt, read)

    def scaled(self, factor: float) -> "CostEstimate":
        totals = (self.calls, self.prompt_tokens, self.completion_tokens)
        calls, read, written = (round(total * factor) for total in totals)
        return CostEstimate(calls, read, written, self.longest_prompt)
