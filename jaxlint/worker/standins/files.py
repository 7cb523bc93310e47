"""Array files: a large array is known from its header, and a small one is read."""

from __future__ import annotations

import functools
import json
import os
import struct
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from ..hollow import made_up
from .tensors import unchanged

# Sizes, labels and vocabularies are small, and their true values may matter.
LARGEST_READ = 1 << 20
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
    is_large = np.prod(shape, dtype=float) * dtype.itemsize > LARGEST_READ
    return made_up(shape, dtype) if is_large and dtype.kind in "biufc" else None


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


API = {
    "safetensors.safe_open": _safe_open,
    "safetensors.flax.load_file": lambda filename, **_: dict(_safe_open(filename, "flax")),
    "safetensors.numpy.load_file": lambda filename, **_: dict(_safe_open(filename)),
}
