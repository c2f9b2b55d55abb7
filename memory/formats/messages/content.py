"""The text of a message's content, which may be a string or a list of typed blocks."""

from typing import Any

from memory.files.json_values import Json, as_list, at, first, joined, text

MEDIA = ("image", "audio", "video", "document", "file", "blob", "uri", "computer_screenshot")
UNTYPED_MEDIA = ("inline_data", "inlineData")
PAYLOADS = (
    *("source", "data", "file_id", "file_data", "image_url", "image_urls"),
    *("image", "audio", "input_audio", "video", "document"),
)


def content_text(content: Any) -> str:
    """Data that is not text or media is shown as JSON."""
    blocks = (
        [content] if at(content, "type") in ("text", "computer_screenshot") else as_list(content)
    )
    if any(map(_is_media, blocks)) or (blocks and all(map(_is_content, blocks))):
        return "\n".join(block_text(b) if _is_content(b) else text(b) for b in blocks)
    return "" if content == [] else text(content)


def block_text(block: Json) -> str:
    if (kind := _kind(block)) in MEDIA:
        return _media_text(kind, block)
    if inline := first(block, *UNTYPED_MEDIA):
        return _media_text("file", {"source": inline})
    for key in ("text", "content", "refusal"):
        if isinstance(block.get(key), str):
            return str(block[key])
    return text(block)


def _kind(block: Json) -> str:
    return text(block.get("type")).removeprefix("input_").removesuffix("_url")


def _is_content(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    return block.keys() == {"text"} or _kind(block) in ("text", "output_text") or _is_media(block)


def _is_media(block: Any) -> bool:
    """A tool's own data may say `"type": "image"` too, but it then holds no picture."""
    return bool(first(block, *PAYLOADS)) and _kind(block) in MEDIA


def _media_text(kind: str, block: Json) -> str:
    """The bytes stay in the original file. A name is all that a reader or a model can use."""
    source = first(block, "source", "image_url", "file") or block
    if at(source, "type") in ("text", "content"):
        return joined(text(block.get("title")), content_text(first(source, "data", "content")))
    names = ("path", "url", "filename", "media_type", "mime_type", "mimeType")
    name = source if isinstance(source, str) else text(first(source, *names))
    name = name.partition(";base64")[0].removeprefix("data:")[:200]
    return f"[{kind}: {name}]" if name else f"[{kind}]"
