"""What the agent of a stored run really had in its context."""

from collections.abc import Sequence

from memory.events import AnyEvent
from memory.policies.recorded import RecordedContext, recorded_context
from memory.store.models import Run, StoredEvent
from memory.store.turns import load_turns
from memory.transcript import Turn


def recorded_events(run: Run) -> list[AnyEvent]:
    recorded = StoredEvent.objects.filter(replay__run=run, origin="recorded").order_by("pk")
    return list(recorded.values_list("event", flat=True))


def real_sizes(run: Run, turns: Sequence[Turn] | None = None) -> dict[int, int]:
    """By turn: the tokens that the model was sent, where the log reports them."""
    replies = (turn for turn in (load_turns(run) if turns is None else turns) if turn.number)
    usages = ((turn.number, turn.messages[0].usage) for turn in replies)
    return {number: used.prompt_tokens for number, used in usages if used and used.prompt_tokens}


def context_before(run: Run, turn: int, turns: Sequence[Turn] | None = None) -> RecordedContext:
    """Give `turns`, as `load_turns` returns them, if they are at hand."""
    turns = load_turns(run, last=turn) if turns is None else turns
    return recorded_context(turns, recorded_events(run), turn)
