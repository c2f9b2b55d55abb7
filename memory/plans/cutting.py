"""Taking text out of a run: the plan, the reasoning, or a passage that stands in for the plan."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from memory.plans.wording import without_thinking
from memory.transcript import Message, Turn


class TextRange(Struct, frozen=True):
    """A range of characters in the content of one message."""

    turn: int
    message: int
    start: int
    end: int


def without_spans(turns: Sequence[Turn], spans: Iterable[TextRange]) -> list[Turn]:
    """Cut the spans out. A message left with nothing goes too, unless a call depends on it."""
    edited: dict[int, list[Message | None]] = {}
    by_number = {turn.number: turn for turn in turns}
    for span in sorted(spans, key=lambda span: -span.start):
        messages = edited.setdefault(span.turn, list(by_number[span.turn].messages))
        if message := messages[span.message]:
            content = message.content[: span.start] + message.content[span.end :]
            message = replace(message, content=content)
            needed = message.role == "tool" or message.text.strip()
            messages[span.message] = message if needed else None
    return [
        Turn(turn.number, tuple(filter(None, edited[turn.number])))
        if turn.number in edited
        else turn
        for turn in turns
    ]


def without_calls(turn: Turn, positions: Sequence[int]) -> Turn:
    """Cut out some of the agent's calls, with their results."""
    agent, *rest = turn.messages
    cut = {(agent.tool_calls[at].id, agent.tool_calls[at].name) for at in positions}
    kept = tuple(call for at, call in enumerate(agent.tool_calls) if at not in positions)
    agent = replace(agent, tool_calls=kept)

    def answers_cut_call(message: Message) -> bool:
        return message.role == "tool" and (
            not kept
            or any(message.call_id == id_ and message.tool_name in ("", name) for id_, name in cut)
        )

    rest = [message for message in rest if not answers_cut_call(message)]
    return Turn(turn.number, (agent, *rest) if agent.text.strip() else tuple(rest))


def without_reasoning(turns: Sequence[Turn]) -> list[Turn]:
    """Strict stripping: reasoning restates the plan, and so would hide its removal."""

    def strip(message: Message) -> Message:
        if message.role != "assistant":
            return message
        return replace(message, reasoning="", content=without_thinking(message.content))

    return [Turn(turn.number, tuple(map(strip, turn.messages))) for turn in turns]


def text_beside(
    turns: Sequence[Turn], last_turn: int, taken: Sequence[TextRange]
) -> list[TextRange]:
    """All content up to `last_turn` but the spans taken, nearest to them first, earlier first."""
    anchor = max(((span.turn, span.message, span.start) for span in taken), default=None)
    anchor = anchor or (last_turn, 1, 0)
    free = list(_free_spans(turns[: last_turn + 1], taken))
    before = [span for span in free if (span.turn, span.message, span.start) < anchor]
    return before[::-1] + free[len(before) :]


def first_characters(spans: Iterable[TextRange], count: int) -> Iterator[TextRange]:
    """Whole spans, and the end of one more, that hold `count` characters together."""
    for span in spans:
        if count <= 0:
            return
        yield replace(span, start=max(span.start, span.end - count))
        count -= span.end - span.start


def _free_spans(turns: Sequence[Turn], taken: Sequence[TextRange]) -> Iterator[TextRange]:
    holes = {(span.turn, span.message): (span.start, span.end) for span in taken}
    for turn in turns:
        for index, message in enumerate(turn.messages):
            hole_start, hole_end = holes.get((turn.number, index), (0, 0))
            for start, end in (0, hole_start), (hole_end, len(message.content)):
                if start < end:
                    yield TextRange(turn.number, index, start, end)
