"""A PIL image, as torchvision and Hugging Face data sets hand out."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays.shape_only_numpy import made_up
from .tensors import plain, resized


class Picture:
    def __init__(self, pixels: Any) -> None:
        self.array = plain(pixels)

    height = property(lambda self: self.array.shape[0])
    width = property(lambda self: self.array.shape[1])
    size = property(lambda self: (self.width, self.height))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.array.astype(dtype or np.uint8)

    def convert(self, mode: str) -> Picture:
        channels = (len(mode),) if len(mode) > 1 else ()
        return Picture(made_up((self.height, self.width, *channels), np.uint8))

    def resize(self, size: tuple[int, int], *_args: Any, **_kwargs: Any) -> Picture:
        return Picture(resized(self.array, size[::-1], 0))

    def channels_first(self) -> Any:
        return self.array.reshape(self.height, self.width, -1).transpose(2, 0, 1)
