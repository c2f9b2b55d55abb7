"""Lookups that a page makes once, however many of its parts ask.

Only a request that changes nothing has a cache, and it ends with the request.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_cache: ContextVar[dict[Hashable, Any] | None] = ContextVar("request_cache", default=None)


@contextmanager
def request_cache() -> Iterator[None]:
    token = _cache.set({})
    try:
        yield
    finally:
        _cache.reset(token)


def once_per_request(look_up: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Callers share the value, so none may change it."""

    @wraps(look_up)
    def cached(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        if (cache := _cache.get()) is None:
            return look_up(*arguments, **options)
        key = (look_up, arguments, *options.items())
        if key not in cache:
            cache[key] = look_up(*arguments, **options)
        value: Value = cache[key]
        return value

    return cached
