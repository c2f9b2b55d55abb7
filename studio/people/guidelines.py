"""A project's guidelines, as its reviewers read them."""

from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from annotation.categories import guidelines_of
from memory.store.models import Project

# Tags stay text, and no image makes a reader's browser fetch anything.
_MARKDOWN = MarkdownIt("js-default").disable("image")


def guidelines_html(project: Project) -> SafeString:
    return mark_safe(_MARKDOWN.render(guidelines_of(project)))
