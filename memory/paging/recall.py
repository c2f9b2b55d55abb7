"""Recall: an intent and a few pages in, the text rebuilt from them out."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from memory.events import Failure, ModelCall, Recall
from memory.paging.tool import MAX_PAGES
from memory.state.history import History
from memory.state.pages import RawPage, pack_pages, turn_text
from memory.state.requests import Engine, EngineError, RecallAnswer, RecallRequest, RecallSource
from memory.text.relevance import bm25
from memory.text.tokens import clip, fair_shares, first_lines

OPENING_LENGTH = 40_000


class RecallQuery(NamedTuple):
    intent: str
    pages: Sequence[RawPage]
    max_tokens: int
    sources: tuple[RecallSource, ...] = ()
    known: Set[str] | None = None
    """A generated intent has one of these two hints, which `RecallRequest` describes."""

    @property
    def generated(self) -> bool:
        return bool(self.sources) or self.known is not None


def answer(history: History, engine: Engine, question: RecallQuery) -> Recall | Failure:
    """Answer by the fold, or by the ablation that the settings name."""
    mode = history.settings.recall
    if mode == "recent":
        latest = history.pages[-len(question.pages) :]
        pages = [RawPage.of(page, history.turns) for page in latest]
        question = question._replace(pages=pages or question.pages)
    if mode in ("raw", "recent"):
        return _copied(history, question, [page.text for page in question.pages])
    if mode == "cues":
        cues = {page.number: page.cue for page in history.pages}
        texts = [f"Page {page.number}: {cues.get(page.number, '')}" for page in question.pages]
        return _copied(history, question, texts)
    return fold(history, engine, question)


def fold(history: History, engine: Engine, question: RecallQuery) -> Recall | Failure:
    """Read the pages in order. Each step sees the intent, the draft so far and one raw page."""
    intent, pages, max_tokens, sources, known = question
    recall = Recall(
        turn=history.next_turn,
        intent=intent,
        pages=tuple(page.number for page in pages),
        text="",
        generated=question.generated,
        max_tokens=max_tokens,
    )
    steps: list[RecallAnswer] = []
    calls: tuple[ModelCall, ...] = ()
    for number, page in enumerate(pages, 1):
        earlier = steps[-1] if steps else None
        draft = earlier.text if earlier else ""
        request = RecallRequest(
            intent, page, draft, number, len(pages), max_tokens, earlier, sources, known
        )
        try:
            steps.append(engine.recall(request))
        except EngineError as error:
            return Failure(
                turn=recall.turn,
                stage="recall",
                reason=error.reason,
                attempt=replace(recall, drafts=tuple(step.text for step in steps)),
                calls=calls + error.calls,
            )
        calls += steps[-1].calls
    last = steps[-1]
    return replace(
        recall,
        text=first_lines(last.text, max_tokens, history.count),
        caveats=last.caveats,
        passages=last.passages,
        drafts=tuple(step.text for step in steps[:-1]),
        cites=history.cited(last.cites) or _turns_of(pages),
        calls=calls,
    )


def _copied(history: History, question: RecallQuery, texts: list[str]) -> Recall:
    count = history.count
    shares = fair_shares([count(text) for text in texts], question.max_tokens - 2 * len(texts))
    return Recall(
        turn=history.next_turn,
        intent=question.intent,
        pages=tuple(page.number for page in question.pages),
        text="\n\n".join(clip(*pair, count) for pair in zip(texts, shares, strict=True)),
        generated=question.generated,
        cites=_turns_of(question.pages),
    )


def _turns_of(pages: Sequence[RawPage]) -> tuple[int, ...]:
    return tuple(sorted({turn.number for page in pages for turn in page.turns}))


def search_pages(intent: str, pages: Sequence[RawPage]) -> list[RawPage]:
    """The pages that match best, in order. If none matches, the latest."""
    scores = bm25(intent, [page.text for page in pages])
    best = sorted(range(len(pages)), key=lambda index: -scores[index])[:MAX_PAGES]
    return [pages[index] for index in sorted(best) if scores[index]] or list(pages[-1:])


def pages_before(history: History, turn: int) -> list[RawPage]:
    """All that a reviewer can ask about: the opening as page 0, the pages made by `turn`, and
    the turns that were still in view, paged as they would be."""
    opening = history.turns[0]
    span = (0, OPENING_LENGTH) if len(turn_text(opening)) > OPENING_LENGTH else None
    made = [page for page in history.pages if page.turn <= turn]
    pages = [RawPage(0, (opening,), span), *(RawPage.of(page, history.turns) for page in made)]
    first = made[-1].last_turn + 1 if made else 1
    sizes = [history.tokens(number, number + 1) for number in range(first, turn)]
    page_tokens = history.settings.page_tokens
    for turns, span, _ in pack_pages(history.turns[first:turn], sizes, page_tokens, history.count):
        pages.append(RawPage(len(pages), turns, span))
    return pages


def find_pages(history: History, turn: int, numbers: Sequence[int]) -> list[RawPage]:
    """The pages that these numbers meant before `turn`."""
    made = history.pages
    if all(1 <= number <= len(made) and made[number - 1].turn <= turn for number in numbers):
        return [RawPage.of(made[number - 1], history.turns) for number in numbers]
    pages = pages_before(history, turn)
    return [pages[number] for number in numbers if 0 <= number < len(pages)]
