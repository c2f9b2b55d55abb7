"""The OpenAPI schema. It describes the API and holds no data, so it needs no token."""

from typing import Any

from drf_spectacular.views import SpectacularJSONAPIView


class SchemaView(SpectacularJSONAPIView):
    authentication_classes: Any = ()
