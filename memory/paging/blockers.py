"""The blocker check: a final answer should not pass over a caveat that is still open."""

import re

from memory.events import Blocker, Caveat, Recall
from memory.state.history import History
from memory.text.relevance import words
from memory.text.statements import DOUBT, FINAL_ANSWER
from memory.text.values import holds, identifiers, leaves
from memory.transcript import Turn

FINISHING_TOOLS = frozenset({"submit", "finish", "final_answer", "answer", "attempt_completion"})
_ADMISSION = re.compile(
    rf"{DOUBT.pattern}|\b(?:unverified|unconfirmed|uncertain|not sure|conflict|disagree|caveat)",
    re.IGNORECASE,
)


def final_answer(turn: Turn) -> str | None:
    """The answer that a turn gives, judged by the turn alone: a replay cannot look ahead."""
    if not turn.number or not turn.messages:
        return None
    message = turn.messages[0]
    for call in turn.tool_calls:
        if call.name in FINISHING_TOOLS:
            return "\n".join((message.content, *(text for _, text in leaves(call.arguments))))
    unanswered = len(turn.messages) == 1 and not message.speaker
    if not turn.tool_calls and (unanswered or FINAL_ANSWER.search(message.content)):
        return message.content
    return None


def check_answer(history: History, text: str, turn: int) -> Blocker | None:
    """Flag an answer given at `turn` that neither follows new evidence nor admits the doubt."""
    recall = history.recall
    if recall is None or not recall.caveats or _ADMISSION.search(text):
        return None
    evidence = [
        message.content
        for later in history.turns[recall.turn + (not recall.generated) : turn]
        for message in later.messages[1:]
        if not message.is_error
    ]
    caveats = tuple(
        caveat
        for caveat in recall.caveats
        if not any(_settles(result, caveat, recall) for result in evidence)
    )
    return Blocker(turn=turn + 1, cites=recall.cites, caveats=caveats) if caveats else None


def _settles(result: str, caveat: Caveat, recall: Recall) -> bool:
    """Whether a later result speaks to the caveat: to a disputed value, or most of the intent."""
    if caveat.kind == "conflict" and (disputed := identifiers(caveat.text)):
        return any(holds(result, value) for value in disputed)
    wanted = set(words(recall.intent))
    return len(wanted.intersection(words(result))) * 3 >= len(wanted) * 2
