"""What API views are built on."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer


class ApiRequest(Request):
    """A request that has been authenticated."""

    user: User


class ApiView(GenericAPIView):
    def page_of(self, rows: QuerySet[Any]) -> Response:
        """One page of `rows` in the order of their ids, through the view's serializer."""
        page = self.paginate_queryset(rows)
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    def all_of(self, items: Sequence[Any]) -> Response:
        """A list that is always short, in the same shape as a page."""
        return Response({"results": self.get_serializer(items, many=True).data, "next": None})


def validated(serializer: type[Serializer], data: Any) -> dict[str, Any]:
    bound = serializer(data=data)
    bound.is_valid(raise_exception=True)
    return bound.validated_data
