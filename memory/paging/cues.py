"""Moving turns out to pages, and showing their cues in the room that there is."""

from collections.abc import Sequence

from memory.events import Page
from memory.paging.tool import TOOL_NAME
from memory.state.history import History
from memory.state.pages import RawPage, pack_pages
from memory.state.requests import Engine, EngineError, TextAnswer
from memory.text.tokens import Count, clip, first_lines

HEADING = "## Exploration Memory"
CUT_NOTICE = "Earlier turns have left your context. Each page of them has a cue here."
RECALL_NOTICE = f"{CUT_NOTICE} To read what a page holds, call the `{TOOL_NAME}` tool."
HEADLINE_TOKENS = 40
MISSING_CUE = "No cue could be written. The page can still be recalled."


def page_out(history: History, engine: Engine, stop: int) -> None:
    """Make pages, each with its cue, of the turns before `stop` that are on none yet."""
    first = history.first_unpaged
    sizes = [history.tokens(number, number + 1) for number in range(first, stop)]
    page_tokens = history.settings.page_tokens
    for turns, span, tokens in pack_pages(
        history.turns[first:stop], sizes, page_tokens, history.count
    ):
        number = len(history.pages) + 1
        request = history.cue_request(RawPage(number, turns, span), tokens)
        try:
            cue = engine.cue(request)
        except EngineError as error:
            history.record_failure("cue", error)
            cue = TextAnswer("")
        history.record(
            Page(
                turn=history.next_turn,
                number=number,
                first_turn=turns[0].number,
                last_turn=turns[-1].number,
                span=span,
                tokens=tokens,
                cue=first_lines(cue.text, request.max_tokens, history.count),
                cites=history.cited(cue.cites) or tuple(turn.number for turn in turns),
                calls=cue.calls,
            )
        )


def cue_block(pages: Sequence[Page], tokens: int, count: Count) -> str:
    """The cues in `tokens`. The oldest shrink to their first line, and then to a page range."""
    if not pages:
        return ""
    room = tokens - count(f"{HEADING}\n{_range_line(pages)}\n")
    if room < 0:
        return ""
    shown: list[str] = []
    for page in reversed(pages):
        headline = clip(_labelled(page).partition("\n")[0], HEADLINE_TOKENS, count)
        if (size := count(headline) + 1) > room:
            break
        shown.append(headline)
        room -= size
    for age, headline in enumerate(shown):
        whole = _labelled(pages[-1 - age])
        if (extra := count(whole) - count(headline) + 1) > room:
            break
        shown[age] = whole
        room -= extra
    if hidden := pages[: len(pages) - len(shown)]:
        shown.append(_range_line(hidden))
    return "\n".join((HEADING, *reversed(shown)))


def with_notice(cues: str, notice: str) -> str:
    return cues.replace(HEADING, f"{HEADING}\n{notice}", 1)


def _labelled(page: Page) -> str:
    return f"Page {page.number}: {page.cue or MISSING_CUE}"


def _range_line(pages: Sequence[Page]) -> str:
    numbers = f"Pages 1-{len(pages)}" if len(pages) > 1 else "Page 1"
    return f"{numbers}: turns 1-{pages[-1].last_turn}"
