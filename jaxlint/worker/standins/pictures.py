"""A PIL image, as torchvision and Hugging Face data sets hand out."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..hollow import made_up
from .tensors import resized


class Picture:
    def __init__(self, pixels: Any) -> None:
        self.pixels = pixels
        self.height, self.width = pixels.shape[:2]
        self.size = (self.width, self.height)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.pixels.astype(dtype or np.uint8)

    def convert(self, mode: str) -> Picture:
        channels = (len(mode),) if len(mode) > 1 else ()
        return Picture(made_up((self.height, self.width, *channels), np.uint8))

    def resize(self, size: tuple[int, int], *_args: Any, **_kwargs: Any) -> Picture:
        return Picture(resized(self.pixels, size[::-1], 0))

    def channels_first(self) -> Any:
        return self.pixels.reshape(self.height, self.width, -1).transpose(2, 0, 1)
