"""The TensorFlow operations that input pipelines use, on NumPy arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import run_state
from ..arrays.shape_only_numpy import made_up
from .catalogue import guessed_image_size
from .encoded_images import shape_in_header
from .files import GFILE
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

    def set_shape(self, shape: Any) -> None:
        vars(self).update(vars(_ensure_shape(self, shape)))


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


def _one_hot(
    indices: Any,
    depth: int,
    on_value: Any = 1.0,
    off_value: Any = None,
    axis: int = -1,
    dtype: Any = None,
) -> Any:
    hot = made_up((*np.shape(indices), int(depth)), dtype or constant(on_value).dtype)
    return np.moveaxis(hot, -1, axis)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Any:
        array, axes = constant(input_tensor).array, axis if axis is None else tuple(np.ravel(axis))
        return np.asanyarray(function(array, axes, keepdims=keepdims)).astype(array.dtype)

    return reduce


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    """The result has the dtype of the first tensor, whatever Python's numbers would make of it."""

    def apply(*operands: Any) -> Any:
        values = operands[1:] if function is np.where else operands
        like = next((value for value in values if hasattr(value, "dtype")), values[0])
        return np.asanyarray(function(*operands)).astype(constant(like).dtype)

    return apply


def _random(shape: Any, minval: Any = 0, maxval: Any = 1, dtype: Any = np.float32, **_: Any) -> Any:
    return made_up(_sizes(shape), dtype)


def _pad(tensor: Any, paddings: Any, *_args: Any, **_kwargs: Any) -> Any:
    return made_up(np.add(np.shape(tensor), np.sum(paddings, axis=1)), tensor.dtype)


def _decode_image(contents: Any, channels: int | None = 0, *_args: Any, **options: Any) -> Tensor:
    data = contents.array.item() if isinstance(contents, Tensor) else contents
    shape = shape_in_header(data) if isinstance(data, bytes) else None
    if shape is None:
        shape = (*guessed_image_size(), run_state.current.guesses.sizes.either(3, 4))
    height, width, own_channels = shape
    dtype = options.get("dtype", np.uint8)
    return Tensor(made_up((height, width, channels or own_channels), dtype))


def _decode_and_crop(contents: Any, crop_window: Any, *args: Any, **options: Any) -> Tensor:
    is_stated = isinstance(crop_window, list | tuple | Tensor)
    size = (crop_window[2], crop_window[3]) if is_stated else guessed_image_size()
    return Tensor(_to_size(_decode_image(contents, *args, **options), *size))


def _ensure_shape(x: Any, shape: Any, name: Any = None) -> Any:
    """The code knows better than a guess does."""
    if not (run_state.current.guesses.sizes.is_used and isinstance(shape, list | tuple)):
        return x
    sizes = [n if size is None else size for size, n in zip(shape, x.shape, strict=True)]
    return Tensor(made_up(_sizes(sizes), x.dtype))


def _reshape(tensor: Any, shape: Any) -> Any:
    array, sizes = plain(tensor), _sizes(shape)
    if not run_state.current.guesses.sizes.is_used:
        return np.reshape(array, sizes)
    rest = max(1, array.size // abs(math.prod(sizes)))
    return made_up([rest if size == -1 else size for size in sizes], array.dtype)


def _resize(
    images: Any, size: Any, method: Any = None, preserve_aspect_ratio: bool = False, **_: Any
) -> Any:
    if preserve_aspect_ratio:
        sides = np.shape(images)[-3:-1]
        size = np.round(np.multiply(sides, np.min(np.divide(size, sides))))
    if not isinstance(method, str | None):
        raise NotImplementedError("this method of resizing")
    return resized(images, size, -3, None if method == "nearest" else np.float32)


def _to_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: int, target_width: int
) -> Any:
    return _to_size(image, target_height, target_width)


def _slice(input_: Any, begin: Any, size: Any) -> Any:
    spans = zip(_sizes(begin), _sizes(size), strict=True)
    return plain(input_)[tuple(slice(at, None if n < 0 else at + n) for at, n in spans)]


def _distorted_box(image_size: Any, *_args: Any, **_kwargs: Any) -> tuple[Tensor, ...]:
    """Its size is left to chance."""
    share = run_state.current.guesses.sizes.either(1.0, 0.75)
    size = [max(1, int(side * share)) for side in _sizes(image_size)[:2]]
    return constant([0, 0, 0]), constant([*size, -1]), constant([[[0.0, 0.0, share, share]]])


def _characters(text: Any, *_args: Any, **_kwargs: Any) -> Any:
    return np.broadcast_to(np.array(b"a", object), (len(plain(text).item()),))


def _bitcast(input: Any, type: Any) -> Any:
    """A smaller type adds a last axis, and a larger one takes it away."""
    before, after = input.dtype.itemsize, np.dtype(type).itemsize
    if before > after:
        return made_up((*input.shape, before // after), type)
    return made_up(input.shape[:-1] if before < after else input.shape, type)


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
    "expand_dims": lambda input, axis: np.expand_dims(input, axis),
    "identity": _same,
    "one_hot": _one_hot,
    "ones_like": np.ones_like,
    "zeros_like": np.zeros_like,
    "ones": lambda shape, dtype=np.float32: np.ones(_sizes(shape), dtype),
    "pad": _pad,
    "range": lambda *bounds, dtype=np.int32: np.arange(*bounds, dtype=dtype),
    "reshape": _reshape,
    "shape": lambda input: np.array(np.shape(input), np.int32),
    "slice": _slice,
    "squeeze": lambda input, axis=None: np.squeeze(input, axis and tuple(np.atleast_1d(axis))),
    "stack": lambda values, axis=0: np.stack(values, axis),
    "transpose": lambda a, perm=None: np.transpose(a, perm),
    "zeros": lambda shape, dtype=np.float32: np.zeros(_sizes(shape), dtype),
    "random.normal": _random,
    "random.uniform": _random,
    "image.convert_image_dtype": lambda image, dtype, **_: plain(image).astype(dtype),
    "image.grayscale_to_rgb": lambda images: made_up((*images.shape[:-1], 3), images.dtype),
    "image.pad_to_bounding_box": _to_box,
    "image.crop_to_bounding_box": _to_box,
    "image.per_image_standardization": lambda image: image.astype(np.float32),
    "image.random_crop": lambda value, size, **_: made_up(_sizes(size), value.dtype),
    "image.resize": _resize,
    "image.resize_with_pad": lambda image, target_height, target_width, **_: _resize(
        image, (target_height, target_width)
    ),
    "image.resize_with_crop_or_pad": _to_size,
    "image.rgb_to_grayscale": lambda images: images[..., :1],
    "bitcast": _bitcast,
    "io.decode_raw": _decode_raw,
    "strings.bytes_split": _characters,
    "strings.unicode_split": _characters,
}
for _name in "abs exp maximum minimum round sqrt square where".split():
    _OPERATIONS[_name] = _OPERATIONS[f"math.{_name}"] = _elementwise(getattr(np, _name))
for _name in ("", "_fast", "_strong"):
    _OPERATIONS[f"strings.to_hash_bucket{_name}"] = lambda input, *_, **__: made_up(
        np.shape(input), np.int64
    )
for _name in ("max", "mean", "min", "sum"):
    _OPERATIONS[f"reduce_{_name}"] = _reduction(getattr(np, _name))
for _name in "brightness contrast flip_left_right flip_up_down hue saturation".split():
    _OPERATIONS[f"image.random_{_name}"] = _OPERATIONS[f"image.{_name}"] = _same
_DECODERS = {
    **dict.fromkeys(("decode_image", "decode_jpeg", "decode_png"), _decode_image),
    "decode_and_crop_jpeg": _decode_and_crop,
}

_DTYPES = "bfloat16 bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32"
_NAMES: dict[str, Any] = {
    **{name: _operation(function) for name, function in _OPERATIONS.items()},
    **{f"{part}.{name}": f for name, f in _DECODERS.items() for part in ("image", "io")},
    **{name: np.dtype(name) for name in _DTYPES.split()},
    "__version__": "2.22.0",
    **{f"image.ResizeMethod.{name.upper()}": name for name in ("area", "bicubic", "bilinear")},
    "image.ResizeMethod.NEAREST_NEIGHBOR": "nearest",
    "string": np.dtype(object),
    "Tensor": Tensor,
    "TensorSpec": lambda shape, dtype=np.float32, name=None: SimpleNamespace(dtype=dtype),
    "constant": constant,
    "image.extract_jpeg_shape": lambda contents: constant(list(_decode_image(contents).shape)),
    "image.sample_distorted_bounding_box": _distorted_box,
    "unstack": lambda value: list(constant(value)),
    "convert_to_tensor": constant,
    "ensure_shape": _ensure_shape,
    "function": lambda function=None, **_: function or (lambda function: function),
    "nest.flatten": leaves,
    "nest.map_structure": map_tree,
    **{f"io.gfile.{name}": function for name, function in GFILE.items()},
}
API = {f"tensorflow.{name}": value for name, value in _NAMES.items()}
