"""Tells which conversation a request belongs to, by its content.

One URL serves an agent, its sub-agents, its side calls (a title, a summary) and tomorrow's runs.
Nothing in a request says which it is, so it is compared with what each run under the name last
held. The closest fit wins, and a request that fits none starts a run.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from studio.gateway.protocol.history import Ledger, instructions_of, shared_start
from studio.gateway.protocol.request import AgentRequest
from studio.gateway.protocol.samples import LatestRequest

SIMILAR_INSTRUCTIONS = 60
"""Out of 100. A system prompt with a new date in it is well above this."""
QUOTED_LINES = 3
MIN_QUOTE = 12


class Fit(IntEnum):
    NONE = 0
    SUMMARY = 1
    """A summary stands in place of the turns."""
    REWRITE = 2
    """The latest messages are there, and earlier ones were dropped or changed."""
    RETURN = 3
    """It goes on from before the latest request, which was therefore a side call."""
    SAME_REQUEST = 4
    """The latest request is there, and its reply is missing or reworded."""
    EXTENSION = 5
    """All that the agent held is there, with the reply. This is the usual case."""


class Conversation(NamedTuple):
    ledger: Ledger
    latest: LatestRequest
    is_finished: bool
    is_recent: bool


class ConversationMatch(NamedTuple):
    fit: Fit
    takes_back: bool = False
    """The run must return to its checkpoint first."""


def matches(
    conversations: Sequence[Conversation], request: AgentRequest
) -> list[ConversationMatch]:
    """How the request fits each conversation. They come with the most recently active first."""
    found = []
    summaries: list[str] = []
    for conversation in conversations:
        found.append(_match(conversation, request, summaries))
        ledger, latest = conversation.ledger, conversation.latest
        # A lone reply without tools may be a summary, written for a conversation active before it.
        if latest.samples and not ledger.has_tools and _replies(ledger) == 1:
            summaries.append(latest.samples[0].reply.content)
    return found


def _match(
    conversation: Conversation, request: AgentRequest, summaries: list[str]
) -> ConversationMatch:
    ledger, latest = conversation.ledger, conversation.latest
    if (sample := latest.taken_by(request)) and sample is not latest.samples[0]:
        ledger = ledger.until(latest.position).then(sample.ledger)
    old, new = [held.meaning for held in ledger.held], ledger.meanings_in(request)
    shared = shared_start(old, new)
    asked = len(old) - (not ledger.held[-1].sent)
    later_replies = request.roles[shared:].count("assistant")

    if shared == len(old) > asked:
        return ConversationMatch(Fit.EXTENSION)
    if conversation.is_finished or _is_side_call(ledger, request):
        return ConversationMatch(Fit.NONE)
    # A side call may open as the agent did, but it comes without the agent's tools.
    is_like_agent = bool(request.tools) or not ledger.has_tools or later_replies > 0
    if shared >= asked and later_replies <= 1:
        # An opening request that comes again much later is a new attempt, not another sample.
        is_timely = conversation.is_recent or "assistant" in request.roles[:asked]
        return ConversationMatch(Fit.SAME_REQUEST if is_timely and is_like_agent else Fit.NONE)
    if _keeps_latest(old, new, shared, request):
        return ConversationMatch(Fit.REWRITE)
    if latest.checkpoint and _returns_to(latest.checkpoint.ledger, new, request):
        return ConversationMatch(Fit.RETURN, takes_back=True)
    if not (conversation.is_recent and is_like_agent):
        return ConversationMatch(Fit.NONE)

    if ledger.instructions == instructions_of(request) and (ledger.instructions or request.tools):
        # Claude Code and Codex ask for their summary at the end of the conversation itself.
        if latest.checkpoint and sample and _quotes(request, shared, [sample.reply.content]):
            return ConversationMatch(Fit.SUMMARY, takes_back=not sample.reply.tool_calls)
        if _quotes(request, shared, summaries):
            return ConversationMatch(Fit.SUMMARY)
    keeps_opening = 0 < shared < len(old) and ledger.held[shared].role == "assistant"
    is_summary = keeps_opening and shared < len(new) and "assistant" not in request.roles
    return ConversationMatch(Fit.SUMMARY if is_summary else Fit.NONE)


def _is_side_call(ledger: Ledger, request: AgentRequest) -> bool:
    """It may show the whole history, but under other instructions, to a model without tools."""
    if request.tools or request.previous_id or request.roles[-1] != "user":
        return False
    if not ledger.held[0].role:  # Stored by 0.1.0, which did not keep the instructions.
        return False
    instructions = instructions_of(request)
    if ledger.has_tools:
        return instructions != ledger.instructions
    from rapidfuzz import fuzz

    return fuzz.ratio(instructions, ledger.instructions) < SIMILAR_INSTRUCTIONS


def _keeps_latest(old: list[str], new: list[str], shared: int, request: AgentRequest) -> bool:
    """Whether the latest reply, or what it answered, is still near the end of the history.

    A call or its result is proof enough. "Done." or "Go on." could be from any conversation, so
    words count only with a reply and one more message in common.
    """
    if (reply := request.last("assistant")) is None:
        return False
    found = [i for i in range(max(shared, reply - 1), len(new)) if new[i] in old[-2:]]
    if any(request.roles[i] == "tool" or request.message(i).tool_calls for i in found):
        return True
    held = set(old)
    common = [role for role, meaning in zip(request.roles, new, strict=True) if meaning in held]
    return bool(found) and "assistant" in common and len(common) - common.count("system") > 1


def _returns_to(ledger: Ledger, new: list[str], request: AgentRequest) -> bool:
    old = [held.meaning for held in ledger.held]
    # If a side call overtook the agent's own, the agent has one reply that the run lacks.
    missed = bool(old) and ledger.held[-1].role != "assistant"
    return new[: len(old)] == old and request.roles[len(old) :].count("assistant") <= missed


def _quotes(request: AgentRequest, start: int, replies: list[str]) -> bool:
    """Whether a message from `start` on holds the end of a reply. Clients trim a summary's top."""
    indexes = range(start, len(request.roles))
    said = [request.message(i).content for i in indexes if request.roles[i] in ("user", "system")]
    for reply in replies:
        lines = [line for line in map(str.strip, reply.splitlines()) if len(line) >= MIN_QUOTE]
        if any(line in content for line in lines[-QUOTED_LINES:] for content in said):
            return True
    return False


def _replies(ledger: Ledger) -> int:
    return sum(held.role == "assistant" for held in ledger.held)
