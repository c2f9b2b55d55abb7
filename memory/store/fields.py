"""A model field for the typed values that Cuebook's methods work with."""

from typing import Any

import msgspec
from django.db import models

from memory.files.sources import ZSTD_MAGIC, zstd

PACKED_FROM = 1024
"""Shorter JSON hardly shrinks."""
_compressor = zstd.ZstdCompressor(level=1)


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

    def get_prep_value(self, value: Any) -> Any:
        return None if value is None else as_text(value)


class PackedStructField(StructField):
    """The same as bytes, compressed when long. It halves turns, which are most of a database."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    def from_db_value(self, value: Any, *_: object) -> Any:
        return self.decoder.decode(zstd.decompress(value) if value[:4] == ZSTD_MAGIC else value)

    def get_prep_value(self, value: Any) -> bytes:
        return packed(value)


def as_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def packed(value: Any) -> bytes:
    plain = msgspec.json.encode(value)
    if len(plain) < PACKED_FROM:
        return plain
    return _compressor.compress(plain, _compressor.FLUSH_FRAME)
