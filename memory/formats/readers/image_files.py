"""Images that an ATIF trajectory keeps in files beside it."""

import base64
from collections.abc import Iterator

from memory.errors import Refused
from memory.files.json_values import Json, at, mapping, objects, text
from memory.files.sources import DAMAGE
from memory.formats.readers.log_file import LogFile

MAX_BYTES = 200 * 2**20
"""Of all the images of one trajectory. Later ones are only named."""


def embed_image_files(record: Json, place: LogFile) -> None:
    """Put each image's bytes beside its path, if the file is among those given."""
    left = MAX_BYTES
    for source in _image_sources(record):
        if not (file := place.neighbour(text(source.get("path")))):
            continue
        try:
            with file.source.open() as stream:
                data = stream.read(left + 1)
        except (*DAMAGE, Refused):
            continue
        if (left := left - len(data)) < 0:
            return
        source["data"] = base64.b64encode(data).decode()


def _image_sources(record: Json) -> Iterator[Json]:
    for step in objects(record.get("steps")):
        results = objects(at(step, "observation", "results"))
        for content in (step.get("message"), *(result.get("content") for result in results)):
            parts = (part for part in objects(content) if part.get("type") == "image")
            yield from (mapping(part.get("source")) for part in parts)
