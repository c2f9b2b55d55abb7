"""Recall: an intent and a few pages in, the text rebuilt from them out."""

from memory.history import History
from memory.paging.pages import RawPage, pack_pages


def pages_before(history: History, turn: int, up_to: int | None = None) -> list[RawPage]:
    """The pages made by `turn`, then the earlier turns still in view, paged as they would be."""
    made = [page for page in history.pages if page.turn <= turn]
    pages = [RawPage.of(page, history.turns) for page in made]
    if up_to is None or up_to > len(pages):
        numbers = range(made[-1].last_turn + 1 if made else 1, turn)
        turns = [history.turns[number] for number in numbers]
        sizes = [history.tokens(number, number + 1) for number in numbers]
        for group, span, _ in pack_pages(turns, sizes, history.settings.page_tokens, history.count):
            pages.append(RawPage(len(pages) + 1, group, span))
    return pages
