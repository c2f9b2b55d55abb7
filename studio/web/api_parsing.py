"""Reading JSON bodies so that whatever text they hold can be stored."""

from typing import IO, Any

from django.conf import settings
from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import JSONParser

from memory.text.storable import storable_value


class TooLarge(APIException):
    status_code = 413
    default_detail = f"A JSON body can be at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."


class StorableJSONParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        length = int(parser_context["request"].META.get("CONTENT_LENGTH") or 0)
        if length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise TooLarge
        try:
            return storable_value(super().parse(stream, media_type, parser_context))
        except RecursionError as error:
            raise ParseError("The JSON is nested too deeply.") from error
