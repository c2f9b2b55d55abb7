"""Reading a stored run's turns, and appending to them."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from memory.errors import Refused
from memory.store import search_index
from memory.store.bulk import insert_rows
from memory.store.compiled import compiled_once
from memory.store.fields import packed
from memory.store.images import keep_images, without_image_data
from memory.store.models import Run, StoredTurn
from memory.store.models.run import MAX_TOOL_NAME, MAX_TURN
from memory.text.tokens import turn_tokens
from memory.transcript import Message, Turn, split_turns

TOTALS = (
    "turn_count",
    "message_count",
    "tool_call_count",
    "error_count",
    "opening_tokens",
    "tokens",
)
_MESSAGES = StoredTurn._meta.get_field("messages")


def stored_turns(run: Run, first: int = 0, last: int = MAX_TURN) -> QuerySet[StoredTurn]:
    return _between(*_keys(run, first, last))


def load_turns(run: Run, first: int = 0, last: int = MAX_TURN) -> list[Turn]:
    rows = _stored_between(*_keys(run, first, last))
    return [Turn(number, _MESSAGES.from_db_value(stored)) for number, stored in rows]


def _keys(run: Run, first: int, last: int) -> tuple[int, int]:
    return run.turn_key(0) + max(first, 0), run.turn_key(min(last, MAX_TURN))


def _between(first_key: int, last_key: int) -> QuerySet[StoredTurn]:
    return StoredTurn.objects.filter(pk__range=(first_key, last_key)).order_by("pk")


@compiled_once
def _stored_between(first_key: int, last_key: int) -> QuerySet[StoredTurn, tuple[int, Any]]:
    return _between(first_key, last_key).values_list("number", "messages")


def load_turn(run: Run, number: int) -> Turn:
    check_turn(run, number)
    return load_turns(run, number, number)[0]


def check_turn(run: Run, number: int) -> None:
    if not 0 <= number <= run.turn_count:
        raise Refused(f"There is no turn {number} in {run}. Choose from 0 to {run.turn_count}.")


class NewTurn:
    """A turn with everything worked out that its rows need, so that transactions stay short."""

    __slots__ = ("row", "tokens", "turn", "words")

    def __init__(self, turn: Turn) -> None:
        if turn.number > MAX_TURN:
            raise Refused(f"The run has more than {MAX_TURN:,} turns. Split it into parts.")
        self.turn = turn
        self.tokens = turn_tokens(turn)
        self.words = search_index.words_of_turn(turn)
        tool, *others = dict.fromkeys(call.name[:MAX_TOOL_NAME] for call in turn.tool_calls) or [""]
        later_tools = "\n".join(["", *sorted(others), ""]) if others else None
        messages = packed(without_image_data(turn.messages))
        self.row = turn.number, self.tokens, turn.has_error, tool, later_tools, messages


def count_turns(run: Run, turns: Iterable[NewTurn], sign: int = 1) -> None:
    """Add these turns to the totals on `run`, or with a sign of -1 take them off."""
    for new in turns:
        run.message_count += sign * len(new.turn.messages)
        run.tool_call_count += sign * len(new.turn.tool_calls)
        run.error_count += sign * sum(message.is_error for message in new.turn.messages)
        if new.turn.number:
            run.turn_count += sign
            run.tokens += sign * new.tokens
        else:
            run.opening_tokens += sign * new.tokens


def insert_turns_of(turns: Sequence[tuple[Run, NewTurn]]) -> None:
    for run, new in turns:
        keep_images(run, new.turn)
    rows = [(run.turn_key(new.turn.number), run.pk, *new.row) for run, new in turns]
    columns = "id, run_id, number, tokens, has_error, tool, later_tools, messages"
    insert_rows("store_storedturn", columns, rows)
    search_index.add([(row[0], new.words) for row, (_, new) in zip(rows, turns, strict=True)])


@transaction.atomic(savepoint=False)
def append_messages(run: Run, messages: Sequence[Message], latest: Turn | None = None) -> None:
    """Continue a run that is locked, and whose totals are current. Results and replies join its
    `latest` turn, which is read unless it is given."""
    joining, *following = split_turns(messages)
    ending = [latest or load_turn(run, run.turn_count)] if joining.messages else []
    turns = [Turn(last.number, last.messages + joining.messages) for last in ending]
    turns += [Turn(run.turn_count + turn.number, turn.messages) for turn in following]
    replace_ending(run, ending, [NewTurn(turn) for turn in turns])


@transaction.atomic
def cut_messages(run: Run, position: int) -> list[Message]:
    """Take a live run's messages from `position` on back out of it, and return them."""
    run.refresh_from_db(fields=TOTALS, from_queryset=Run.objects.select_for_update())
    cut = run.message_count - position
    if cut <= 0:
        return []
    ending = load_turns(run, run.turn_count - cut)
    messages = [message for turn in ending for message in turn.messages]
    first = ending[0].number
    kept = split_turns(messages[:-cut])[bool(first) :]
    turns = [NewTurn(Turn(number, turn.messages)) for number, turn in enumerate(kept, first)]
    replace_ending(run, ending, turns)
    Run.objects.filter(pk=run.pk).update(findings_cover=0)
    return messages[-cut:]


def replace_ending(run: Run, ending: Sequence[Turn], turns: Sequence[NewTurn]) -> None:
    """Store `turns` in place of the run's last few, and save its totals. The run must be locked."""
    if old := [NewTurn(turn) for turn in ending]:
        search_index.remove([(run.turn_key(new.turn.number), new.words) for new in old])
        stored_turns(run, ending[0].number).delete()
        count_turns(run, old, -1)
    insert_turns_of([(run, new) for new in turns])
    count_turns(run, turns)
    run.save(update_fields=TOTALS)
