"""A project's guidelines, as its reviewers read them."""

from functools import lru_cache

from django.utils.safestring import SafeString, mark_safe

from annotation.labels.categories import guidelines_of
from memory.store.models import Project


def guidelines_html(project: Project) -> SafeString:
    return _rendered(guidelines_of(project))


@lru_cache(maxsize=32)
def _rendered(text: str) -> SafeString:
    from markdown_it import MarkdownIt

    # Tags stay text, and no image makes a reader's browser fetch anything.
    markdown = MarkdownIt("js-default").disable("image")
    return mark_safe(markdown.render(text))
