"""Small real images, as logs hold them."""

import base64
import struct
import zlib


def png(shade=0):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 3, 1, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes([0, shade, shade, shade]))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


def encoded(data):
    return base64.b64encode(data).decode()


def image_block(data=None, media_type="image/png"):
    source = {"type": "base64", "media_type": media_type, "data": encoded(data or png())}
    return {"type": "image", "source": source}
