"""Showing a pivot's category, whose key stays the same when it is renamed."""

from collections.abc import Mapping

from django import template

register = template.Library()


@register.filter
def titled(key: str, titles: Mapping[str, str]) -> str:
    """An imported label's category may have no title."""
    return titles.get(key, key)
