"""Lists as `{"results": [...], "next": URL or null}`."""

from typing import Any

from django.db.models import QuerySet
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from studio.web.requests import number, public_url

DEFAULT_LIMIT = 100
MAX_LIMIT = 1_000


class ByKey(BasePagination):
    """Pages follow the rows' ids, so each row is on exactly one, even while rows are added."""

    next_url: str | None = None

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        limit = min(number(request.GET, "limit", DEFAULT_LIMIT) or DEFAULT_LIMIT, MAX_LIMIT)
        rest: QuerySet[Any] = queryset.filter(pk__gt=number(request.GET, "after", 0))
        rows = list(rest.order_by("pk")[: limit + 1])
        if len(rows) > limit:
            here = public_url(request, request.get_full_path())
            self.next_url = replace_query_param(here, "after", rows[limit - 1].pk)
        return rows[:limit]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next_url})

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        following = {"type": "string", "format": "uri", "nullable": True}
        properties = {"results": schema, "next": following}
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        described = {
            "limit": f"Rows in a page: {DEFAULT_LIMIT} by default, and at most {MAX_LIMIT}.",
            "after": "Where the page starts. Take it from `next`.",
        }
        schema = {"type": "integer", "minimum": 0}
        return [
            {"name": name, "in": "query", "description": description, "schema": schema}
            for name, description in described.items()
        ]
