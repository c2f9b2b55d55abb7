"""Refusals as API errors. Each has a `detail` that a person can read."""

from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from memory.errors import Refused
from studio.web.errors import status_of


def explain(error: Exception, context: Any) -> Response | None:
    if isinstance(error, Refused):
        return Response({"detail": str(error)}, status_of(error))
    if isinstance(error, ValidationError):
        return Response({"detail": _in_words(error.detail)}, 400)
    return exception_handler(error, context)


def _in_words(problems: Any) -> str:
    if isinstance(problems, dict):
        return " ".join(
            _in_words(each) if name == "non_field_errors" else f"`{name}`: {_in_words(each)}"
            for name, each in problems.items()
        )
    return " ".join(map(_in_words, problems)) if isinstance(problems, list) else str(problems)
