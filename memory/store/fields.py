"""A model field for the typed values that Cuebook's methods work with."""

from typing import Any

import msgspec
from django.db import models


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


class StructField(models.Field):
    """Holds a msgspec value as JSON text.

    JSONField would not do: PostgreSQL reorders keys, which changes the prompts built from them.
    """

    def __init__(self, holds: Any = Any, **options: Any) -> None:
        self.decoder = msgspec.json.Decoder(holds)
        super().__init__(**options)

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else self.decoder.decode(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else as_json(value)
