"""The images in a message's content, known by their bytes and not by what the log calls them."""

import binascii
import hashlib
import re
from collections.abc import Iterator
from typing import Any

from memory.transcript import Image

MAX_IMAGES = 50
"""In one message. The others stay in the original file."""
MAX_DEPTH = 8
# SVG is left out, since it is a document that can hold scripts and addresses.
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_OPENINGS = ("iVBORw0KGg", "/9j/", "R0lGOD", "UklGR")
"""Those signatures in base64."""
SHORTEST = 40
ENCODED_IMAGE = re.compile(
    rf"(?<![\w+/])(?:{'|'.join(_OPENINGS)})[A-Za-z0-9+/]{{{SHORTEST},}}={{0,2}}"
)


def image_of(data: bytes) -> Image | None:
    for media_type, signature in _SIGNATURES.items():
        if signature.match(data):
            return Image(hashlib.sha256(data).hexdigest(), media_type, data)
    return None


def images_in(content: Any) -> tuple[Image, ...]:
    """Every provider has its own block for an image, and some tools print theirs as text."""
    if isinstance(content, str) and not _may_hold_one(content):
        return ()
    found: dict[str, Image] = {}
    for encoded in _encoded(content, MAX_DEPTH):
        try:
            image = image_of(binascii.a2b_base64(encoded + "=="))
        except binascii.Error:
            continue
        if image:
            found[image.sha256] = image
        if len(found) == MAX_IMAGES:
            break
    return tuple(found.values())


def _may_hold_one(said: str) -> bool:
    return len(said) > SHORTEST and any(map(said.__contains__, _OPENINGS))


def _encoded(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        if _may_hold_one(value):
            yield from (match[0] for match in ENCODED_IMAGE.finditer(value))
    elif depth and isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _encoded(inner, depth - 1)
