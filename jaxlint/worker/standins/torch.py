"""The PyTorch tensor operations that data loading uses, on NumPy arrays."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays.shape_only_numpy import made_up
from .stubs import Stub
from .tensors import HostTensor, leaves, map_tree, plain, unchanged, unwrap

_DTYPES = {
    **{
        name: name
        for name in "bfloat16 bool float16 float32 float64 int8 int16 int32 int64 uint8".split()
    },
    "double": "float64",
    "float": "float32",
    "half": "float16",
    "int": "int32",
    "long": "int64",
}


def _sizes(sizes: tuple[Any, ...]) -> list[int]:
    return [int(size) for size in leaves(sizes)]


class Tensor(HostTensor):
    T = property(lambda self: Tensor(self.array.T))
    data = property(unchanged)
    clamp = clone = contiguous = cpu = detach = pin_memory = unchanged

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def dim(self) -> Any:
        return self.ndim

    def item(self) -> Any:
        return self.array.item()

    def tolist(self) -> Any:
        return self.array.tolist()

    def view(self, *shape: Any) -> Tensor:
        return Tensor(self.array.reshape(_sizes(shape)))

    reshape = view

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        return self.view(*self.shape[:start_dim], -1, *self.shape[end_dim % self.ndim + 1 :])

    def permute(self, *dims: Any) -> Tensor:
        return Tensor(self.array.transpose(_sizes(dims)))

    def transpose(self, dim0: int, dim1: int) -> Tensor:
        return Tensor(self.array.swapaxes(dim0, dim1))

    def t(self) -> Tensor:
        return Tensor(self.array.T)

    def unsqueeze(self, dim: int) -> Tensor:
        return Tensor(np.expand_dims(self.array, dim))

    def squeeze(self, dim: int | None = None) -> Tensor:
        return Tensor(self.array.squeeze(dim)) if dim is None or self.shape[dim] == 1 else self

    def to(self, *targets: Any, dtype: Any = None, **_options: Any) -> Tensor:
        if any(repr(target) != "torch.device" for target in targets if isinstance(target, Stub)):
            raise NotImplementedError("this dtype")
        dtype = next((target for target in targets if isinstance(target, np.dtype)), dtype)
        return self if dtype is None else Tensor(self.array.astype(dtype))

    type = to

    def __setitem__(self, index: Any, value: Any) -> None:
        self.array[map_tree(unwrap, index)] = unwrap(value)


def _reduction(name: str) -> Callable[..., Tensor]:
    def reduce(self: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
        return Tensor(getattr(self.array, name)(axis=dim, keepdims=keepdim))

    return reduce


for _name in ("bool", "double", "float", "half", "int", "long"):
    setattr(Tensor, _name, functools.partialmethod(Tensor.to, dtype=np.dtype(_DTYPES[_name])))
for _name in ("mean", "std", "sum", "argmax"):
    setattr(Tensor, _name, _reduction(_name))
for _name, _method in {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv"}.items():
    setattr(Tensor, _name, getattr(Tensor, f"__{_method}__"))


class _FloatTensor(type):
    """`torch.Tensor` is both the type of every tensor and a constructor of float32 ones."""

    def __call__(cls, *data: Any) -> Tensor:
        return _of_type(np.float32, *data)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor)


def tensor(data: Any, dtype: Any = None, **_options: Any) -> Tensor:
    array = plain(data)
    is_python_float = array.dtype.kind == "f" and type(next(iter(leaves(data)), None)) is float
    return Tensor(array.astype(dtype or (np.float32 if is_python_float else array.dtype)))


def _filled(*sizes: Any, size: Any = (), dtype: Any = np.float32, **_options: Any) -> Tensor:
    return Tensor(made_up(_sizes((sizes, size)), dtype))


def _of_type(dtype: Any, *data: Any) -> Tensor:
    """Numbers are sizes here."""
    return _filled(*data, dtype=dtype) if isinstance(data[0], int) else tensor(data[0], dtype)


_NAMES: dict[str, Any] = {
    **{name: np.dtype(dtype) for name, dtype in _DTYPES.items()},
    **dict.fromkeys(("empty", "ones", "rand", "randn", "zeros"), _filled),
    **dict.fromkeys(("as_tensor", "from_numpy", "tensor"), tensor),
    **{name: getattr(Tensor, name) for name in "flatten permute reshape squeeze unsqueeze".split()},
    "__version__": "2.13.0",
    "Tensor": _FloatTensor("Tensor", (), {}),
    "FloatTensor": functools.partial(_of_type, np.float32),
    "LongTensor": functools.partial(_of_type, np.int64),
    "arange": lambda *bounds, dtype=None: tensor(np.arange(*bounds).tolist(), dtype),
    "cat": lambda tensors, dim=0, out=None: Tensor(
        np.concatenate([plain(t) for t in tensors], dim)
    ),
    "cuda.is_available": lambda: False,
    "is_tensor": lambda value: isinstance(value, Tensor),
    "nn.functional.one_hot": lambda x, num_classes: _filled(x.shape, num_classes, dtype=np.int64),
    "no_grad": contextlib.nullcontext,
    "randperm": lambda n, **_: Tensor(np.arange(n)),
    "stack": lambda tensors, dim=0, out=None: Tensor(np.stack([plain(t) for t in tensors], dim)),
}
API = {f"torch.{name}": value for name, value in _NAMES.items()}
