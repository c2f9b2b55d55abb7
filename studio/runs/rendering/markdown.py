"""Markdown that hides nothing but its own punctuation, and leads nowhere."""

import re
from functools import cache
from typing import Any

from studio.runs.rendering import code, diffs
from studio.runs.rendering.spans import Pattern, StyledText, to_html

MAX_PARSED = 30_000
MAX_MARKUP = 2_000
"""Characters that may be Markdown's. Each costs the parser far more than a letter does."""
MAX_TOKENS = 6_000

_SYNTAX = re.compile(r"[`*|]|\]\(|~~|^ {0,3}(?:[#>+-]|\d{1,9}[.)] )", re.MULTILINE)
_MORE_THAN_SYNTAX = re.compile(r"[^\W_]")
_LINE_END = re.compile(r"\r\n?|\n")
_INDENTATION = re.compile(r"[ \t]+")
_TAGS = {"p", "ul", "ol", "li", "blockquote", "table", "thead", "tbody", "tr", "th", "td"}


class _TextLost(Exception):
    """The parser dropped something, such as a table's extra cell."""


def markdown_html(text: str, pattern: Pattern = None) -> str | None:
    """None where the text reads better, or more truly, as it is."""
    if len(text) > MAX_PARSED or not _SYNTAX.search(text):
        return None
    if sum(map(text.count, "*_`~|[>#\n")) > MAX_MARKUP:
        return None
    tokens = _parser().parse(text)
    if sum(1 + len(token.children or ()) for token in tokens) > MAX_TOKENS:
        return None
    try:
        html = _Writer(text, pattern).write(tokens)
    except _TextLost:
        return None
    hides_a_match = pattern and "<mark>" not in html and pattern.search(text)
    return None if hides_a_match else html


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    # Each of these would fetch something, or change what logs hold for other reasons:
    # backslashes in paths, entities in scraped pages, indented output, lines of dashes.
    unwanted = ["image", "autolink", "reference", "escape", "entity", "code", "lheading"]
    parser: Any = MarkdownIt("js-default", {"maxNesting": 12}).disable(unwanted)
    parser.normalizeLink = str
    return parser


class _Writer:
    """Follows the source as it writes, to give each piece of text its offset."""

    def __init__(self, source: str, pattern: Pattern) -> None:
        self.source, self.pattern, self.done = source, pattern, 0
        self.line_starts = [0, *(end.end() for end in _LINE_END.finditer(source))]

    def write(self, tokens: list[Any]) -> str:
        html = "".join(map(self._block, tokens))
        self._skip_to(len(self.source))
        return html

    def _block(self, token: Any) -> str:
        if token.type == "inline":
            # Unfenced code keeps its indentation. In a list or a quote, indentation is syntax.
            is_outermost = token.level == 1
            lead = self._indentation(self.line_starts[token.map[0]]) if is_outermost else ""
            return lead + self._inline(token.children, is_outermost)
        if token.type == "fence":
            return self._fence(token)
        if token.type == "hr":
            return "<hr>"
        if token.type == "list_item_open" and token.info:
            self._take(token.info)
            return f'<li value="{int(token.info)}">'
        if token.hidden:
            return ""
        if token.tag in _TAGS:
            return f"<{token.tag}>" if token.nesting > 0 else f"</{token.tag}>"
        # The page's own headings are its outline, so a run's are only styled as such.
        return '<p class="heading">' if token.nesting > 0 else "</p>"

    def _fence(self, token: Any) -> str:
        self._take(token.markup)
        language = token.info.strip()
        caption = to_html([self._take(language, "caption")]) if language else ""
        content = token.content.removesuffix("\n")
        start = self.line_starts[min(token.map[0] + 1, len(self.line_starts) - 1)]
        self._skip_to(max(start, self.done))
        if self.source.startswith(content, self.done):
            at, self.done = self.done, self.done + len(content)
            is_patch = language == "diff" or diffs.is_patch(content)
            spans = (
                diffs.patch(content, at) if is_patch else code.highlighted(content, at, language)
            )
        else:  # Its lines lost the indentation of a list, or their carriage returns.
            spans = []
            for line in content.split("\n"):
                taken = self._take(line)
                spans += code.highlighted(f"{line}\n", taken.at or 0, language)
        return f"<pre>{caption}{to_html(spans, self.pattern)}</pre>"

    def _inline(self, tokens: list[Any], is_outermost: bool) -> str:
        parts, closings, address = [], [], ""
        for token in tokens:
            if token.type in ("softbreak", "hardbreak"):
                start = self.source.find("\n", self.done) + 1
                parts.append("\n" + (self._indentation(start) if is_outermost and start else ""))
            elif token.type == "code_inline":
                parts.append(f"<code>{self._text(token.content)}</code>")
            elif token.type == "link_open":
                parts.append('<span class="link">')
                address = token.attrs["href"]
            elif token.type == "link_close":
                parts.append(f"</span> {self._text(address, 'address')}")
            elif token.nesting > 0:
                is_literal = self._is_literal(token.markup)
                closings.append("" if is_literal else f"</{token.tag}>")
                parts.append(self._text(token.markup) if is_literal else f"<{token.tag}>")
            elif token.nesting < 0:
                parts.append(closings.pop() or self._text(token.markup))
            else:
                parts.append(self._text(token.content))
        return "".join(parts)

    def _indentation(self, start: int) -> str:
        found = _INDENTATION.match(self.source, start)
        return found[0] if found else ""

    def _is_literal(self, markup: str) -> bool:
        """As in `__init__.py`, `2*3*4` and `src/*/*.py`."""
        at = self.source.find(markup, self.done)
        before = self.source[max(at - 1, 0) : at]
        is_in_a_word = before.isascii() and (before.isalnum() or before in (*"/.)]",))
        return markup[0] == "_" or is_in_a_word

    def _text(self, text: str, style: str = "") -> str:
        return to_html([self._take(text, style)], self.pattern) if text else ""

    def _take(self, text: str, style: str = "") -> StyledText:
        self._skip_to(self.source.find(text, self.done))
        self.done += len(text)
        return StyledText(text, self.done - len(text), style)

    def _skip_to(self, position: int) -> None:
        if position < 0 or _MORE_THAN_SYNTAX.search(self.source, self.done, position):
            raise _TextLost
        self.done = position
