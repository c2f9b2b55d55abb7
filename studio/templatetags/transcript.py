"""Filters that show a run's text. Each escapes the text, and adds only markup of its own."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import msgspec
from django import template
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from memory.findings import DETECTORS
from memory.store.saving import REQUEST_LENGTH
from studio.runs import layout
from studio.runs.rendering.spans import StyledText, to_html

MAX_MARKS = 60
_CITATION_OR_CODE = re.compile(r"\b[Tt]urn (?P<turn>\d{1,7})\b|`(?P<code>[^`\n]{1,200})`")
_MARKUP = re.compile(
    r"</?[a-z]{1,20}_[a-z_]{1,30}>|(?<!\S)#{1,6} |\*\*(?=\w)(?<!\S\*\*)|\*\*(?!\w|/)|`"
)

register = template.Library()
register.simple_tag(layout.readable)


@register.filter
def marked(text: str, pattern: re.Pattern[str] | None = None) -> SafeString:
    """Plain text with the pattern's matches highlighted."""
    return SafeString(to_html([StyledText(text, 0)], pattern))


@register.filter
def cited(text: str, run_id: int) -> SafeString:
    """Memory's own text, in which each "turn 7" links to that turn and `code` is set apart."""
    address = reverse("run", args=[run_id])

    def markup(match: re.Match[str]) -> SafeString:
        if match["code"]:
            return format_html("<code>{}</code>", match["code"])
        link = '<a href="{0}?turn={1}" data-goto="{1}">{2}</a>'
        return format_html(link, address, match["turn"], match[0])

    return _wrap(text, _CITATION_OR_CODE, markup)


@register.filter
def not_cited_in(turns: Sequence[int], text: str) -> list[int]:
    """The turns that `cited` leaves without a link."""
    linked = {match["turn"] for match in _CITATION_OR_CODE.finditer(text)}
    return [turn for turn in turns if str(turn) not in linked]


@register.filter
def without_markup(request: str) -> str:
    """The start of a request, which has lost its line breaks and so cannot be rendered."""
    return _MARKUP.sub("", request).strip() + ("…" if len(request) >= REQUEST_LENGTH else "")


@register.filter
def finding_title(kind: str) -> str:
    return DETECTORS[kind].title if kind in DETECTORS else kind


@register.filter
def category_title(key: str, titles: Mapping[str, str]) -> str:
    return titles.get(key, key)


@register.filter
def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _wrap(
    text: str, pattern: re.Pattern[str], markup: Callable[[re.Match[str]], SafeString]
) -> SafeString:
    parts, position = [], 0
    for match in islice(pattern.finditer(text), MAX_MARKS):
        parts += [escape(text[position : match.start()]), markup(match)]
        position = match.end()
    return SafeString("".join([*parts, escape(text[position:])]))
