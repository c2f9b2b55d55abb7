"""The OTLP/HTTP endpoint for traces."""

import io
import json
from pathlib import PurePosixPath
from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import UnsupportedMediaType

from memory.errors import Refused
from memory.files import limits
from memory.files.sources import DAMAGE, Source
from memory.formats.traces.spans import spans_of
from memory.store.access import get_project
from memory.store.models import Role
from studio.imports.bodies import AnyAccept, body_of, read_at_most
from studio.imports.live import receive_spans
from studio.web.api_base import ApiRequest, ApiView

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MAX_EXPORT_BYTES = 64 * limits.MEGABYTE
BODIES = {PROTOBUF: OpenApiTypes.BINARY, JSON: OpenApiTypes.OBJECT}


class TracesView(ApiView):
    content_negotiation_class = AnyAccept

    @extend_schema(request=BODIES, responses={(200, kind): body for kind, body in BODIES.items()})
    def post(self, request: ApiRequest, project_name: str) -> HttpResponse:
        """Take an OTLP export, as protobuf or JSON. Success means that its spans are stored."""
        project = get_project(request.user, project_name, Role.REVIEWER)
        kind = request.content_type.partition(";")[0].strip().lower()
        if kind not in BODIES:
            raise UnsupportedMediaType(kind, f"Send {PROTOBUF} or {JSON}.")
        content = _unzipped(read_at_most(body_of(request), MAX_EXPORT_BYTES))
        export = _from_protobuf(content) if kind == PROTOBUF else _from_json(content)
        invalid, warning = receive_spans(request.user, project, spans_of(export))
        # With no span rejected, the protocol takes the message as a warning.
        said = " ".join(filter(None, ("Their ids are not valid." * bool(invalid), warning)))
        problem = {"rejectedSpans": str(invalid), "errorMessage": said}
        answer = {"partialSuccess": problem} if said else {}
        return HttpResponse(_to_protobuf(answer) if kind == PROTOBUF else json.dumps(answer), kind)


def _unzipped(content: bytes) -> bytes:
    try:
        with Source(PurePosixPath(), len(content), lambda: io.BytesIO(content)).open() as stream:
            return read_at_most(stream, MAX_EXPORT_BYTES)
    except DAMAGE as error:
        raise Refused(f"The body is not valid gzip: {error}.") from None


def _from_json(content: bytes) -> dict[str, Any]:
    try:
        export = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Refused(f"The body is not valid JSON: {error}.") from None
    if not isinstance(export, dict) or (
        export and not isinstance(export.get("resourceSpans"), list)
    ):
        raise Refused("The body is not an OTLP export, which is an object with `resourceSpans`.")
    return export


def _from_protobuf(content: bytes) -> dict[str, Any]:
    from google.protobuf import json_format, message
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        return json_format.MessageToDict(ExportTraceServiceRequest.FromString(content))
    except message.DecodeError as error:
        raise Refused(f"The body is not an OTLP export: {error}.") from None


def _to_protobuf(answer: dict[str, Any]) -> bytes:
    from google.protobuf import json_format
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    return json_format.ParseDict(answer, ExportTraceServiceResponse()).SerializeToString()
