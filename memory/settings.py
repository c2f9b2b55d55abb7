"""The settings of a memory. A replay keeps a frozen copy, so fields only get added."""

from collections.abc import Sequence
from statistics import median_low

from msgspec import Struct
from msgspec.structs import replace

from memory.errors import Refused

RECALL_MODES = {
    "fold": "Rebuild an answer from the chosen pages",
    "cues": "Cues only",
    "recent": "The most recent pages, whichever were chosen",
    "raw": "The chosen pages as they are",
    "off": "No recalls",
}
BEFORE_CHANGES = "before-changes"
REMINDER_MODES = {
    "selective": "A reminder or silence before every turn",
    BEFORE_CHANGES: "Only before a change or the final answer, and after a repeated error",
    "whole-bank": "The whole bank, always shown",
    "always": "A reminder at every turn",
    "no-bank": "A reminder or silence, without a bank",
    "retrieval": "The entries that a search finds, without judgement",
    "off": "No reminders",
}
MIN_BUDGET = 50
MAX_BUDGET = 10_000_000
RECALL_ROOM = 1_200
ROUND_TRIGGERS = (64_000, 32_000, 16_000, 8_000, 4_000, 2_000, 1_500, 1_000)
LEAST_PROPOSED_PAGE = 3_000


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
    """How a recall is answered: one of `RECALL_MODES`."""
    reminders: str = "selective"
    """When the memory agent speaks: one of `REMINDER_MODES`."""
    tokenizer: str = ""
    """The name of an operator's tokenizer. Empty means that tokens are estimated."""
    generated_recalls: bool = True
    """Form intents for an agent that cannot call the memory tool. Off when it can."""
    recall_tokens: int = 1_000
    """The longest that a recall may be."""
    fill_window: bool = False
    """Spend any room that is left on the latest turns that were paged or summarised."""
    keep_turns: int = 0
    """The k of policies that keep the last k turns. 0 keeps as many as fit."""
    plan_turn: int | None = None
    """The turn that holds the plan, for the policies that treat it apart."""

    def check(self) -> None:
        """Refuse settings that no memory could follow."""
        for name in ("trigger_tokens", "page_tokens", "window_tokens", "recall_tokens"):
            # The Context tab may ask what fits in a budget of 0.
            least = 0 if self.fill_window and name != "page_tokens" else MIN_BUDGET // 2
            if not least <= (tokens := getattr(self, name)) <= MAX_BUDGET:
                raise Refused(_out_of_range(name.removesuffix("_tokens"), tokens))
        if not 0 <= self.tail_tokens <= self.trigger_tokens <= self.window_tokens:
            raise Refused(
                f"The tail ({self.tail_tokens:,} tokens) must fit in the trigger "
                f"({self.trigger_tokens:,}), and the trigger in the window "
                f"({self.window_tokens:,})."
            )
        if self.keep_turns < 0:
            raise Refused("The number of turns to keep is negative. Use 0 to keep all that fit.")
        for name, modes in (("recall", RECALL_MODES), ("reminders", REMINDER_MODES)):
            if (mode := getattr(self, name)) not in modes:
                raise Refused(f"There is no {name} mode {mode!r}. Choose from {', '.join(modes)}.")


PAPER = MemorySettings()


def _out_of_range(name: str, tokens: int, least: int = MIN_BUDGET, most: int = MAX_BUDGET) -> str:
    return f"A {name} of {tokens:,} tokens is out of range. Use {least} to {most:,}."


def for_budget(tokens: int, policy: str = "sam") -> MemorySettings:
    """Settings under which all that follows turn 0 fits `tokens`. For comparing policies, so
    reminders are off."""
    if not 1 <= tokens <= MAX_BUDGET:
        raise Refused(_out_of_range("budget", tokens, least=1))
    window = tokens * 95 // 100  # The count is an estimate, and may fall a little short.
    trigger = window * 7 // 10
    if policy == "sam":  # In a small budget, recalled values are worth more than whole turns.
        trigger = max(min(trigger, window - RECALL_ROOM), window * 2 // 5)
    return MemorySettings(
        policy=policy,
        trigger_tokens=trigger,
        page_tokens=min(max(window, 2_000), PAPER.page_tokens),
        window_tokens=window,
        tail_tokens=window // 6,
        recall_tokens=window,
        fill_window=True,
        reminders="off",
    )


def for_trigger(
    tokens: int, page_tokens: int | None = None, base: MemorySettings = PAPER
) -> MemorySettings:
    """`base` with the paper's proportions around another trigger, and a recent tail."""
    if not MIN_BUDGET <= tokens <= MAX_BUDGET // 2:
        raise Refused(_out_of_range("trigger", tokens, most=MAX_BUDGET // 2))
    settings = replace(
        base,
        trigger_tokens=tokens,
        page_tokens=max(tokens // 2, 1_000) if page_tokens is None else page_tokens,
        window_tokens=tokens * 2,
        tail_tokens=tokens // 3,
        recall_tokens=min(max(tokens // 16, 320), 600),
    )
    settings.check()
    return settings


def propose(run_tokens: Sequence[int]) -> MemorySettings:
    """A round budget under which most of these runs get pages, given their lengths after turn 0."""
    if not run_tokens:
        return PAPER
    usual = median_low(run_tokens)
    trigger = _round_trigger(usual * 0.6)
    # Small pages would split ordinary results, and cut a long run among short ones into hundreds.
    for_longest = min(max(run_tokens) // 40_000, 8) * 1_000
    return for_trigger(trigger, max(trigger // 2, for_longest, LEAST_PROPOSED_PAGE))


def suited(settings: MemorySettings, run_tokens: int) -> MemorySettings:
    """A proposed budget fits the project's usual run, and would cut a far longer one into dozens
    of pages. That run gets a budget of its own. A budget that somebody chose stays as it is."""
    trigger, page = settings.trigger_tokens, settings.page_tokens
    is_proposed = (
        trigger in ROUND_TRIGGERS
        and page >= LEAST_PROPOSED_PAGE
        and settings == for_trigger(trigger, page)
    )
    if not is_proposed or run_tokens < trigger * 8:
        return settings
    trigger = _round_trigger(run_tokens / 4)
    return for_trigger(trigger, max(trigger // 2, page))


def _round_trigger(most: float) -> int:
    return next((size for size in ROUND_TRIGGERS if size <= most), ROUND_TRIGGERS[-1])
