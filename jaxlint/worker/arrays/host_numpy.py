"""The NumPy that project files import: it notes where arrays are made, and skips huge ones.

Libraries keep the real module, so nothing that compares or dispatches on its functions breaks.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import jax
import numpy as np

from .. import internals, run_state
from ..recording import transformations
from ..standins import files
from ..standins.stubs import module_view
from .shape_only import ShapeOnlyArray
from .shape_only_numpy import ShapeOnlyNumpyArray, is_large, is_uniform, made_up, repeat

_FILLS = ("zeros", "ones", "empty", "full")
_SQUARES = ("eye", "identity", "tri")
_MAKERS = (
    "arange bartlett blackman broadcast_to concatenate diag fromfunction geomspace hamming "
    "hanning indices kaiser linspace loadtxt logspace outer repeat stack tile tril triu"
).split()
# Each sampler, and the position of its `size` argument.
_SAMPLERS = {
    "exponential": 1,
    "integers": 2,
    "normal": 2,
    "randint": 2,
    "random": 0,
    "random_sample": 0,
    "standard_normal": 0,
    "uniform": 2,
}


@functools.cache
def register() -> None:
    def to_jax(array: ShapeOnlyNumpyArray) -> Any:
        narrowed = array.astype(jax.dtypes.canonicalize_dtype(array.dtype))
        return internals.canonicalize(np.asarray(narrowed))

    internals.register_conversion(ShapeOnlyNumpyArray, to_jax)


@functools.cache
def views() -> dict[str, ModuleType]:
    """The modules to hand out, by name."""
    generator, state = _subclass(np.random.Generator), _subclass(np.random.RandomState)
    random = module_view(
        np.random,
        **_samplers(np.random),
        RandomState=state,
        default_rng=lambda seed=None: generator(np.random.default_rng(seed).bit_generator),
    )
    fft = module_view(np.fft, fftfreq=_noting(np.fft.fftfreq), rfftfreq=_noting(np.fft.rfftfreq))
    numpy = module_view(
        np,
        **{name: _noting(getattr(np, name)) for name in _MAKERS},
        **{name: _noting(_fill(getattr(np, name))) for name in _FILLS},
        **{f"{name}_like": _noting(_fill_like(name)) for name in _FILLS},
        **{name: _noting(_conversion(getattr(np, name))) for name in ("array", "asarray")},
        **{name: _noting(_square(getattr(np, name))) for name in _SQUARES},
        load=_noting(_reading(files.load, np.load)),
        fromfile=_noting(_reading(files.fromfile, np.fromfile)),
        memmap=files.Memmap,
        where=_noting(_where),
        mgrid=_Grid(np.mgrid),
        ogrid=_Grid(np.ogrid),
        fft=fft,
        random=random,
    )
    return {"numpy": numpy, "numpy.fft": fft, "numpy.random": random}


def replacements() -> Iterator[tuple[str, Any]]:
    """The functions that stand in for NumPy's, each with its module."""
    for name, view in views().items():
        yield from ((name, f) for f in vars(view).values() if inspect.isfunction(f))


def _noting(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def noting(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if isinstance(result, np.ndarray) and result.ndim and not any(result is a for a in args):
            _note(result)
        return result

    return noting


class _Grid:
    def __init__(self, grid: Any) -> None:
        self._grid = grid

    def __getitem__(self, slices: Any) -> Any:
        grids = self._grid[slices]
        # It is unpacked into one array for each axis.
        for axis in grids if isinstance(slices, tuple) else [grids]:
            _note(axis)
        return grids


def _note(array: Any) -> None:
    tracing = internals.is_tracing()
    # Data pipelines make small arrays by the million.
    if tracing or array.nbytes > 1 << 16:
        recorder = run_state.current.recorder
        recorder.host_origins.add(array, recorder.here(), tracing)


def _as_shape(size: Any) -> tuple[int, ...]:
    return tuple(map(int, size)) if np.iterable(size) else (int(size),)


def _fill(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def fill(shape: Any, *args: Any, **kwargs: Any) -> Any:
        sizes = _as_shape(shape)
        value = args[0] if args and function is np.full else kwargs.get("fill_value", 0)
        if is_large(sizes, np.complex128) and np.ndim(value) == 0:
            element = function((), *args, **kwargs)
            if is_large(sizes, element.dtype) and element.dtype.kind != "O":
                result = repeat(element, sizes)
                result.is_uniform = True
                return result
        return function(shape, *args, **kwargs)

    return fill


def _fill_like(name: str) -> Callable[..., Any]:
    function, fill = getattr(np, f"{name}_like"), _fill(getattr(np, name))

    @functools.wraps(function)
    def fill_like(model: Any, *args: Any, **kwargs: Any) -> Any:
        has_dtype = len(args) > (name == "full")
        if isinstance(model, ShapeOnlyArray | ShapeOnlyNumpyArray) and set(kwargs) <= {"dtype"}:
            return fill(
                model.shape, *args, **({} if has_dtype else {"dtype": model.dtype} | kwargs)
            )
        return function(model, *args, **kwargs)

    return fill_like


def _square(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def make(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and set(kwargs) <= {"k", "dtype"}:
            shape, dtype = (args[0],) * 2, function(1, **kwargs).dtype
            if is_large(shape, dtype):
                return made_up(shape, dtype)
        return function(*args, **kwargs)

    return make


def _conversion(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def convert(*args: Any, **kwargs: Any) -> Any:
        if not args or "ndmin" in kwargs:
            return function(*args, **kwargs)
        source, dtype = _on_host(args[0]), args[1] if len(args) > 1 else kwargs.get("dtype")
        if isinstance(source, ShapeOnlyNumpyArray):
            return source.astype(dtype or source.dtype)
        return function(source, *args[1:], **kwargs)

    return convert


def _on_host(source: Any) -> Any:
    """What NumPy is about to convert, kept shape-only where NumPy would fill it in."""
    if isinstance(source, ShapeOnlyArray):
        return source.__array__()
    if isinstance(source, list | tuple) and source and all(map(_may_be_shape_only, source)):
        return np.stack(list(map(_on_host, source)))
    return source


def _may_be_shape_only(value: Any) -> bool:
    return isinstance(value, ShapeOnlyArray | ShapeOnlyNumpyArray) and value.ndim > 0


def _reading(dry: Callable[..., Any], real: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: (real if run_state.current.computes else dry)(*args, **kwargs)


def _where(*operands: Any) -> Any:
    if len(operands) != 3:
        return np.where(*operands)
    arrays: list[Any] = [x if np.isscalar(x) else np.asanyarray(x) for x in operands]
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    dtype = np.result_type(*arrays[1:]) if all(map(_is_numeric, arrays[1:])) else None
    if dtype is None:
        return np.where(*arrays)
    result: Any = made_up(shape, dtype) if is_large(shape, dtype) else np.where(*arrays)
    outgrows = all(np.size(x) < result.size for x in arrays)
    if outgrows or any(np.size(x) > 1 and is_uniform(x) for x in arrays[1:]):
        with transformations.where_call(operands, for_jax=False):
            result_type = jax.ShapeDtypeStruct(shape, dtype)
            run_state.current.recorder.add_event("numpy.where", (), [result_type])
    return result


def _is_numeric(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "biufc"


def _samplers(owner: Any) -> dict[str, Callable[..., Any]]:
    first = int(isinstance(owner, type))  # Methods take `self` first.
    found = {
        name: _sampler(getattr(owner, name), first + position)
        for name, position in _SAMPLERS.items()
        if hasattr(owner, name)
    }
    if hasattr(owner, "rand"):
        for name, sized in (("rand", found["random_sample"]), ("randn", found["standard_normal"])):
            found[name] = _taking_sizes(sized, first)
    return {name: _noting(function) for name, function in found.items()}


def _sampler(function: Callable[..., Any], position: int) -> Callable[..., Any]:
    def sample(*args: Any, **kwargs: Any) -> Any:
        positional = len(args) > position
        size = args[position] if positional else kwargs.get("size")
        if size is not None and is_large(_as_shape(size), np.float64):
            small_args = (*args[:position], None, *args[position + 1 :]) if positional else args
            small_kwargs = {name: value for name, value in kwargs.items() if name != "size"}
            element = np.asarray(function(*small_args, **small_kwargs), kwargs.get("dtype"))
            if is_large(_as_shape(size), element.dtype):
                run_state.current.guesses.hand_out(run_state.current.guesses.origin_here())
                return repeat(element.flat[0], _as_shape(size))
        return function(*args, **kwargs)

    return sample


def _taking_sizes(sampler: Callable[..., Any], first: int) -> Callable[..., Any]:
    return lambda *args: sampler(*args[:first], args[first:] or None)


def _subclass(base: type) -> type:
    return type(base.__name__, (base,), _samplers(base))
