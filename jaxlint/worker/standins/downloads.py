"""Answer a download of a catalogued data set's files with blank ones of the right shape."""

from __future__ import annotations

import gzip
import io
import os
import struct
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from .catalogue import known

IDX_UNSIGNED_BYTE = 0x08
_BLOCK = 1 << 20


def urlretrieve(original: Callable[..., Any]) -> Callable[..., Any]:
    def retrieve(url: str, filename: Any = None, *args: Any, **kwargs: Any) -> Any:
        content = _content(url)
        if content is None:
            return original(url, filename, *args, **kwargs)
        filename = filename or os.path.join(tempfile.mkdtemp(), os.path.basename(url))
        with open(filename, "wb") as file:
            file.write(content)
        return filename, {}

    return retrieve


def urlopen(original: Callable[..., Any]) -> Callable[..., Any]:
    def open_url(url: Any, *args: Any, **kwargs: Any) -> Any:
        content = _content(getattr(url, "full_url", url))
        return original(url, *args, **kwargs) if content is None else io.BytesIO(content)

    return open_url


def _content(url: str) -> bytes | None:
    """The MNIST family's IDX files, which have the same names wherever they are hosted."""
    for data in known().values():
        for split, prefix in data.facts.get("idx_files", {}).items():
            rows = (data.count(split),)
            if url.endswith(f"/{prefix}-labels-idx1-ubyte.gz"):
                labels = data.column("label", rows).astype(np.uint8)
                return gzip.compress(_idx_header(rows) + labels.tobytes())
            if url.endswith(f"/{prefix}-images-idx3-ubyte.gz"):
                images = data.pictures(rows)
                blocks, rest = divmod(images.size, _BLOCK)
                # gzip files can be joined, so one block needs compressing only once.
                start = gzip.compress(_idx_header(images.shape) + bytes(rest))
                return bytes(start + gzip.compress(bytes(_BLOCK)) * blocks)
    return None


def _idx_header(shape: tuple[int, ...]) -> bytes:
    return struct.pack(f">HBB{len(shape)}I", 0, IDX_UNSIGNED_BYTE, len(shape), *shape)
