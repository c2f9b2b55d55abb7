"""Refusals as API errors."""

from typing import Any

from rest_framework.response import Response
from rest_framework.views import exception_handler

from memory.errors import Refused
from studio.errors import status_of


def explain(error: Exception, context: Any) -> Response | None:
    if isinstance(error, Refused):
        return Response({"detail": str(error)}, status_of(error))
    return exception_handler(error, context)
