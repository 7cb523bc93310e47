"""Array files: a large array is known from its header, and a small one is read."""

from __future__ import annotations

import functools
import glob
import json
import os
import shutil
import struct
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from .. import run_state
from ..arrays.shape_only_numpy import is_large, made_up
from ..process.confinement.refusals import Refused
from .tensors import unchanged

# Sizes, labels and vocabularies are small, and their true values may matter.
LARGEST_READ = 1 << 20
# The lengths that are guessed for an absent file of raw values. Either is small enough to fill in.
LIKELY_LENGTH, OTHER_LENGTH = 4 << 24, 3 << 24
_SAFETENSORS_FAMILIES = {"BF": "bfloat", "F": "float", "I": "int", "U": "uint", "C": "complex"}


class _Archive(Mapping[str, Any]):
    def __init__(self, readers: dict[str, Callable[[], Any]]) -> None:
        self._readers, self.files = readers, list(readers)

    def __getitem__(self, name: str) -> Any:
        return self._readers[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    get_tensor = __getitem__
    __enter__ = unchanged

    def close(self, *_exception: Any) -> None:
        """No file stays open."""

    __exit__ = close


def load(file: Any, *args: Any, **options: Any) -> Any:
    """`numpy.load`."""
    if not isinstance(file, str | os.PathLike):
        return np.load(file, *args, **options)
    if not zipfile.is_zipfile(file):
        with open(file, "rb") as stream:
            header = _from_header(stream)
        options.pop("mmap_mode", None)
        return np.load(file, None, *args[1:], **options) if header is None else header

    def read(member: str) -> Any:
        with zipfile.ZipFile(file) as archive, archive.open(member) as stream:
            header = _from_header(stream)
        return np.load(file, *args, **options)[member] if header is None else header

    with zipfile.ZipFile(file) as archive:
        members = archive.namelist()
    return _Archive({m.removesuffix(".npy"): functools.partial(read, m) for m in members})


def _from_header(stream: IO[bytes]) -> Any | None:
    try:
        major, _ = np.lib.format.read_magic(stream)
        read = getattr(np.lib.format, f"read_array_header_{min(major, 2)}_0")
        shape, _, dtype = read(stream)
    except ValueError:
        return None
    is_long = np.prod(shape, dtype=float) * dtype.itemsize > LARGEST_READ
    return made_up(shape, dtype) if is_long and dtype.kind in "biufc" else None


class _LikeMemmap(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, np.memmap)


class Memmap(metaclass=_LikeMemmap):
    """`numpy.memmap`."""

    def __new__(
        cls,
        filename: Any,
        dtype: Any = np.uint8,
        mode: str = "r+",
        offset: int = 0,
        shape: Any = None,
        order: Any = "C",
    ) -> Any:
        is_read = mode in ("r", "c", "r+", "readonly") and not run_state.current.computes
        raw = _raw_values(filename, dtype, offset, shape, mode != "r+") if is_read else None
        return np.memmap(filename, dtype, mode, offset, shape, order) if raw is None else raw  # type: ignore[call-overload]


def fromfile(file: Any, dtype: Any = float, count: int = -1, sep: str = "", offset: int = 0) -> Any:
    """`numpy.fromfile`."""
    raw = None if sep else _raw_values(file, dtype, offset, None if count < 0 else count, True)
    return np.fromfile(file, dtype, count, sep, offset) if raw is None else raw


def _raw_values(path: Any, dtype: Any, offset: int, shape: Any, is_only_read: bool) -> Any | None:
    """None if the file is to be read. The code states the dtype, so only the length is open."""
    if not isinstance(path, str | os.PathLike) or np.dtype(dtype).kind not in "biufc":
        return None
    if shape is not None:
        shape = tuple(shape) if np.iterable(shape) else (shape,)
    if not os.path.exists(path):
        sizes = run_state.current.guesses.sizes
        return made_up(shape or (sizes.either(LIKELY_LENGTH, OTHER_LENGTH),), dtype)
    shape = shape or ((os.path.getsize(path) - offset) // np.dtype(dtype).itemsize,)
    return made_up(shape, dtype) if is_only_read and is_large(shape, dtype) else None


def _local(path: Any) -> Any:
    if "://" in os.fsdecode(path):
        raise Refused("it tried to use the network, which a dry run does not allow")
    return path


def _safe_open(filename: Any, framework: str = "numpy", **_options: Any) -> _Archive:
    with open(filename, "rb") as stream:
        (length,) = struct.unpack("<Q", stream.read(8))
        if length > os.path.getsize(filename):
            raise ValueError(f"{filename} is not a safetensors file")
        header = json.loads(stream.read(length))
    header.pop("__metadata__", None)
    place = jnp.asarray if framework in ("flax", "jax") else unchanged

    def reader(facts: dict[str, Any]) -> Callable[[], Any]:
        return lambda: place(made_up(facts["shape"], _safetensors_dtype(facts["dtype"])))

    return _Archive({name: reader(facts) for name, facts in header.items()})


def _safetensors_dtype(code: str) -> Any:
    if code.startswith("F8_"):
        return np.dtype({"F8_E4M3": jnp.float8_e4m3fn, "F8_E5M2": jnp.float8_e5m2}[code])
    family = code.rstrip("0123456789")
    return np.dtype(_SAFETENSORS_FAMILIES.get(family, family.lower()) + code[len(family) :])


# `tf.io.gfile`, through Python's own functions, which the overlay sees.
GFILE: dict[str, Callable[..., Any]] = {
    "GFile": lambda name, mode="r": open(_local(name), mode),  # noqa: SIM115
    "copy": lambda src, dst, overwrite=False: shutil.copyfile(_local(src), _local(dst)),
    "exists": lambda path: os.path.exists(path),
    "glob": lambda pattern: glob.glob(os.fspath(_local(pattern))),
    "isdir": lambda path: os.path.isdir(path),
    "listdir": lambda path: os.listdir(_local(path)),
    "makedirs": lambda path: os.makedirs(path, exist_ok=True),
    "mkdir": lambda path: os.makedirs(path, exist_ok=True),
    "remove": lambda path: os.remove(path),
    "rename": lambda src, dst, overwrite=False: os.replace(src, dst),
    "rmtree": lambda path: shutil.rmtree(path),
}
API = {
    "safetensors.safe_open": _safe_open,
    "safetensors.flax.load_file": lambda filename, **_: dict(_safe_open(filename, "flax")),
    "safetensors.numpy.load_file": lambda filename, **_: dict(_safe_open(filename)),
}
