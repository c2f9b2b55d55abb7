"""Forms that were sent in the last few minutes, with the answers that they got."""

from django.db import models
from msgspec import Struct

from memory.store.fields import StructField


class StoredResponse(Struct, frozen=True):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: str


class Submission(models.Model):
    digest = models.CharField(max_length=64, primary_key=True)
    response = StructField(StoredResponse, null=True)
    """Null while the first request is under way."""
    expires_at = models.DateTimeField()
