"""What a call is compiled for, in the project's own terms, and how two of those differ."""

from __future__ import annotations

import contextlib
import inspect
import reprlib
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import jax
import numpy as np

from ...shared.record import CompilationCause
from .. import internals
from ..internals import staging
from ..recording.array_types import array_type


@dataclass
class Signature:
    types: list[Any]
    # The types of all the values in the program.
    inner_types: tuple[int, ...]
    # To keep a bound method alive would let JAX find its program again.
    function: weakref.ref[Any] | None = None
    code: CodeType | None = None
    # What the project passed that is not traced: each parameter's tree, and the leaves in those.
    structures: dict[str, Any] = field(default_factory=dict)
    static: dict[str, Any] = field(default_factory=dict)
    # The names of `types`, as the project knows them.
    names: list[str] = field(default_factory=list)


def of_jit(
    call: staging.JitCall, inner_types: tuple[int, ...], beneath_project: Sequence[FrameType]
) -> Signature:
    function, code = weakref.ref(call.function), getattr(call.function, "__code__", None)
    signature = Signature(staging.input_types(call.jaxpr), inner_types, function, code)
    # Flattening runs the project's own code, on arguments that it may not expect.
    with contextlib.suppress(Exception):
        _read_arguments(signature, call, _arguments_passed(call.function, beneath_project))
    return signature


def _read_arguments(signature: Signature, call: staging.JitCall, passed: dict[str, Any]) -> None:
    traced = {id(argument) for argument in call.traced_arguments}
    names: dict[int, str] = {}
    for parameter, argument in passed.items():
        leaves, structure = jax.tree_util.tree_flatten_with_path(argument)
        if len(leaves) != 1 or leaves[0][0]:
            signature.structures[parameter] = structure
        for path, leaf in leaves:
            name = parameter + jax.tree_util.keystr(path)
            if id(leaf) in traced or isinstance(leaf, jax.Array | np.ndarray):
                names.setdefault(id(leaf), name)
            else:
                signature.static[name] = leaf
    own = list(internals.input_names(call.jaxpr))
    own = own if len(own) == len(call.traced_arguments) else [""] * len(call.traced_arguments)
    pairs = zip(call.traced_arguments, own, strict=True)
    signature.names = [names.get(id(argument), name) for argument, name in pairs]


def _arguments_passed(function: Any, frames: Sequence[FrameType]) -> dict[str, Any]:
    """The arguments as the project wrote them, before a framework's jit rearranged them."""
    passed = next(f for f in reversed(frames) if _takes_any_arguments(f.f_code)).f_locals
    args, kwargs = passed["args"], passed["kwargs"]
    candidates: list[Any] = [getattr(passed.get("self"), "__wrapped__", None), function]
    for candidate in candidates:
        with contextlib.suppress(TypeError, ValueError):
            named = inspect.signature(candidate).bind(*args, **kwargs).arguments
            if not any(name.endswith("args") for name in named):
                return dict(named)
    return {**{f"args[{position}]": arg for position, arg in enumerate(args)}, **kwargs}


def _takes_any_arguments(code: CodeType) -> bool:
    return {"args", "kwargs"}.issubset(code.co_varnames + code.co_cellvars)


def difference(old: Signature, new: Signature) -> tuple[CompilationCause, str]:
    if old.code is not new.code:  # Such as two lambdas, which share a name.
        return "first", ""
    if len(old.types) != len(new.types):
        return "shape", f"the number of its arrays goes from {len(old.types)} to {len(new.types)}"
    names = new.names if len(new.names) == len(new.types) else [""] * len(new.types)
    changes = [
        (f"`{name}`" if name else "an argument", before, after)
        for name, before, after in zip(names, old.types, new.types, strict=True)
        if before != after
    ]
    for name, before, after in changes:
        is_settling = getattr(before, "weak_type", False) and before.shape == after.shape
        if array_type(before) != array_type(after) and not is_settling:
            return "shape", f"{name} is {array_type(before)}, then {array_type(after)}"
    for cause, detail in _static_changes(old, new):
        return cause if old.inner_types == new.inner_types else "static size", detail
    if old.function and new.function and old.function() is not new.function():
        return "fresh", ""
    for name, before, after in changes:
        if getattr(before, "weak_type", False) or getattr(after, "weak_type", False):
            kinds = (f"{'a weak ' * aval.weak_type}{array_type(aval)}" for aval in (before, after))
            return "weak type", f"{name} is {', then '.join(kinds)}"
    return ("shape", "the sharding of an argument changes") if changes else ("fresh", "")


def _static_changes(old: Signature, new: Signature) -> Iterator[tuple[CompilationCause, str]]:
    for name, structure in new.structures.items():
        if _differ(old.structures.get(name, structure), structure):
            yield "static object", f"a static part of `{name}` changes"
    for name, after in new.static.items():
        if not _differ(before := old.static.get(name, after), after):
            continue
        if isinstance(after, bool | int | float | complex | str | np.generic):
            cause: CompilationCause = "static object" if isinstance(after, str) else "static"
            yield cause, f"the static `{name}` is {_shown(before)}, then {_shown(after)}"
        else:
            yield (
                "static object",
                f"the static `{name}` is a new `{type(after).__name__}` each time",
            )


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float | np.floating) else reprlib.repr(value)


def _differ(before: Any, after: Any) -> bool:
    try:
        return before is not after and bool(before != after)
    except Exception:
        return True
