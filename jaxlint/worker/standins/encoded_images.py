"""The shape of an image, from the header of a PNG or JPEG file, and a blank PNG of a shape."""

from __future__ import annotations

import struct
import zlib

_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def shape_in_header(data: bytes) -> tuple[int, int, int] | None:
    if data.startswith(b"\x89PNG\r\n\x1a\n") and len(data) >= 26:
        width, height, _, colour = struct.unpack_from(">IIBB", data, 16)
        return height, width, _PNG_CHANNELS.get(colour, 3)
    offset = 2 if data.startswith(b"\xff\xd8") else len(data)
    while offset + 10 <= len(data) and data[offset] == 0xFF:
        marker, length, _, height, width, channels = struct.unpack_from(">xBHBHHB", data, offset)
        if marker in _JPEG_FRAME_MARKERS:
            return height, width, channels
        offset += 2 + length
    return None


def encoded(shape: tuple[int, int, int]) -> bytes:
    height, width, channels = shape
    colour = next(code for code, count in _PNG_CHANNELS.items() if count == channels)
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, colour, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes(height * (width * channels + 1))),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
