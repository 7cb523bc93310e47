"""Try functions and modules that nothing calls, on arguments guessed from their signatures."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from .targets import TargetError

# Every axis has one length, so that most products line up. Each rank is tried at both.
SIZES = (8, 16)
RANKS = (1, 2, 3, 4)

_KEYS = re.compile(r"(.*_)?(key|rng|prng)")
_COUNTS = re.compile(
    r"(num|n)_.*|[dnk]|.*(dim|size|steps|len|length|features|channels|heads|layers|width|depth)"
    r"|d_?(in|out|model|hidden)"
)
_FLAGS = re.compile(r"(is|use|has)_.*|train|training|deterministic|inference")
_INDICES = re.compile(r".*(ids|idx|index|indices|labels|tokens)")

GuessedCall = tuple[Callable[..., Any], Any]


def guessed_calls(subject: Any) -> Iterator[GuessedCall]:
    """Ways to call a function or a module class: a function, and a tree of its arguments."""
    for rank in RANKS:
        for size in SIZES:
            if inspect.isclass(subject):
                fields = _arguments(subject, rank, size, arrays=False)
                call = _module_caller(subject, fields)
                yield call, (_key(), _arguments(subject.__call__, rank, size, skip=1))
            else:
                yield (lambda kwargs: subject(**kwargs)), (_arguments(subject, rank, size),)


def as_target(name: str, arguments: Mapping[str, Any]) -> str:
    def written(value: Any) -> str:
        if not isinstance(value, jax.ShapeDtypeStruct):
            return repr(value)
        dtype = {"float32": "f32", "int32": "i32", "bool": "bool"}.get(str(value.dtype), "key")
        return f"{dtype}{list(value.shape) or '[()]'}"

    return f"{name}({', '.join(f'{key}={written(value)}' for key, value in arguments.items())})"


def _arguments(
    function: Any, rank: int, size: int, arrays: bool = True, skip: int = 0
) -> dict[str, Any]:
    found = {}
    for name, parameter in list(inspect.signature(function).parameters.items())[skip:]:
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if parameter.default is parameter.empty and not is_variadic:
            found[name] = _guess(name, parameter.annotation, (size,) * rank, arrays)
    return found


def _guess(name: str, annotation: Any, shape: tuple[int, ...], arrays: bool) -> Any:
    hint = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
    if name == "rngs" or _KEYS.fullmatch(name):
        return _key()
    if name == "axis":
        return -1
    if hint == "bool" or _FLAGS.fullmatch(name):
        return False
    if hint == "int" or (_COUNTS.fullmatch(name) and "rray" not in hint):
        return shape[0]
    if hint == "float":
        return 0.5
    if name.endswith("shape"):
        return shape
    if not arrays:
        raise TargetError(f"there is no guessing `{name}`")
    dtype = jnp.int32 if _INDICES.fullmatch(name) else bool if "mask" in name else jnp.float32
    return jax.ShapeDtypeStruct(shape, dtype)


def _key() -> Any:
    return jax.eval_shape(jax.random.key, 0)


def _module_caller(cls: type, fields: Mapping[str, Any]) -> Callable[..., Any]:
    def is_a(framework: str) -> bool:
        return framework in sys.modules and issubclass(cls, sys.modules[framework].Module)

    def call(key: Any, kwargs: dict[str, Any]) -> Any:
        rngs = sys.modules["flax.nnx"].Rngs(key) if is_a("flax.nnx") else key
        given = {
            name: rngs if isinstance(value, jax.ShapeDtypeStruct) else value
            for name, value in fields.items()
        }
        if is_a("flax.linen"):
            return cls(**given).init_with_output(key, **kwargs)[0]
        if is_a("haiku"):
            pure = sys.modules["haiku"].transform_with_state(lambda: cls(**given)(**kwargs))
            return pure.apply(*pure.init(key), key)[0]
        return cls(**given)(**kwargs)

    if not any(map(is_a, ("equinox", "flax.linen", "flax.nnx", "haiku"))):
        raise TargetError("it is not a module of a framework")
    return call
