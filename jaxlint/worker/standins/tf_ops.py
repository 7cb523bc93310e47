"""The TensorFlow operations that input pipelines use, on NumPy arrays."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..hollow import made_up
from .catalogue import known
from .tensors import HostTensor, leaves, map_tree, plain, resized, unwrap


class _Shape(tuple[int, ...]):
    rank = ndims = property(len)

    def as_list(self) -> list[int]:
        return list(self)


class Tensor(HostTensor):
    shape = property(lambda self: _Shape(self.array.shape))

    def _numpy(self) -> Any:
        return self.array

    def get_shape(self) -> Any:
        return self.shape

    def set_shape(self, _shape: Any) -> None:
        """It is known already."""


def constant(value: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    array = plain(value)
    if dtype is None and not hasattr(next(iter(leaves(value)), None), "dtype"):
        dtype = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
    array = array.astype(dtype or array.dtype)
    if shape is not None:
        array = np.broadcast_to(array, shape) if array.size == 1 else array.reshape(shape)
    return Tensor(array)


def _operation(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def operation(*args: Any, name: Any = None, **kwargs: Any) -> Tensor:
        return Tensor(function(*map_tree(unwrap, args), **map_tree(unwrap, kwargs)))

    return operation


def _sizes(shape: Any) -> list[int]:
    return [int(size) for size in shape]


def _one_hot(indices: Any, depth: int, *_args: Any, dtype: Any = None, **_kwargs: Any) -> Any:
    return made_up((*np.shape(indices), int(depth)), dtype or np.float32)


def _random(shape: Any, minval: Any = 0, maxval: Any = 1, dtype: Any = np.float32, **_: Any) -> Any:
    return made_up(_sizes(shape), dtype)


def _pad(tensor: Any, paddings: Any, *_args: Any, **_kwargs: Any) -> Any:
    return made_up(np.add(np.shape(tensor), np.sum(paddings, axis=1)), tensor.dtype)


def _decode_image(*_args: Any, channels: int = 3, **_kwargs: Any) -> Any:
    height, width, _ = known()["imagenet2012"].features["image"]["shape"]
    return made_up((height, width, channels or 3), np.uint8)


def _characters(text: Any, *_args: Any, **_kwargs: Any) -> Any:
    return np.broadcast_to(np.array(b"a", object), (len(plain(text).item()),))


def _decode_raw(input_bytes: Any, out_type: Any, **_kwargs: Any) -> Any:
    text = plain(input_bytes)
    return made_up((*text.shape, len(text.flat[0]) // np.dtype(out_type).itemsize), out_type)


def _to_size(image: Any, target_height: int, target_width: int) -> Any:
    return resized(image, (target_height, target_width), -3)


def _same(image: Any, *_args: Any, **_kwargs: Any) -> Any:
    return image


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "cast": lambda x, dtype: plain(x).astype(dtype),
    "clip_by_value": _same,
    "concat": lambda values, axis: np.concatenate(values, axis),
    "ensure_shape": _same,
    "expand_dims": lambda input, axis: np.expand_dims(input, axis),
    "identity": _same,
    "one_hot": _one_hot,
    "ones": lambda shape, dtype=np.float32: np.ones(_sizes(shape), dtype),
    "pad": _pad,
    "range": lambda *bounds, dtype=np.int32: np.arange(*bounds, dtype=dtype),
    "reshape": lambda tensor, shape: np.reshape(tensor, _sizes(shape)),
    "shape": lambda input: np.array(np.shape(input), np.int32),
    "squeeze": lambda input, axis=None: np.squeeze(input, axis and tuple(np.atleast_1d(axis))),
    "stack": lambda values, axis=0: np.stack(values, axis),
    "transpose": lambda a, perm=None: np.transpose(a, perm),
    "zeros": lambda shape, dtype=np.float32: np.zeros(_sizes(shape), dtype),
    "random.normal": _random,
    "random.uniform": _random,
    "image.convert_image_dtype": lambda image, dtype, **_: plain(image).astype(dtype),
    "image.grayscale_to_rgb": lambda images: made_up((*images.shape[:-1], 3), images.dtype),
    "image.pad_to_bounding_box": lambda image, _y, _x, *size: _to_size(image, *size),
    "image.per_image_standardization": lambda image: image.astype(np.float32),
    "image.random_crop": lambda value, size, **_: made_up(_sizes(size), value.dtype),
    "image.resize": lambda images, size, *_, **__: resized(images, size, -3, np.float32),
    "image.resize_with_crop_or_pad": _to_size,
    "image.rgb_to_grayscale": lambda images: images[..., :1],
    "io.decode_raw": _decode_raw,
    "strings.bytes_split": _characters,
    "strings.unicode_split": _characters,
}
for _name in "abs exp maximum minimum ones_like round sqrt square where zeros_like".split():
    _OPERATIONS[_name] = _OPERATIONS[f"math.{_name}"] = getattr(np, _name)
for _name in ("max", "mean", "min", "sum"):
    _OPERATIONS[f"reduce_{_name}"] = getattr(np, _name)
for _name in "brightness contrast flip_left_right flip_up_down hue saturation".split():
    _OPERATIONS[f"image.random_{_name}"] = _OPERATIONS[f"image.{_name}"] = _same
for _name in ("decode_and_crop_jpeg", "decode_image", "decode_jpeg", "decode_png"):
    _OPERATIONS[f"image.{_name}"] = _OPERATIONS[f"io.{_name}"] = _decode_image

_DTYPES = "bfloat16 bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32"
_NAMES: dict[str, Any] = {
    **{name: _operation(function) for name, function in _OPERATIONS.items()},
    **{name: np.dtype(name) for name in _DTYPES.split()},
    "__version__": "2.22.0",
    "Tensor": Tensor,
    "constant": constant,
    "convert_to_tensor": constant,
    "function": lambda function=None, **_: function or (lambda function: function),
    "nest.flatten": leaves,
    "nest.map_structure": map_tree,
    "io.gfile.GFile": lambda name, mode="r": open(name, mode),  # noqa: SIM115
    "io.gfile.exists": lambda path: os.path.exists(path),
    "io.gfile.makedirs": lambda path: os.makedirs(path, exist_ok=True),
}
API = {f"tensorflow.{name}": value for name, value in _NAMES.items()}
