"""Watching jit look up its programs, and telling whose trace a tracer belongs to."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import jax

from .. import patches
from .access import JAX_FOLDER, private
from .execution import is_executing, is_tracing
from .jaxprs import open_jaxpr, stack_of

_LOOPS_FILE = os.path.join(JAX_FOLDER, "_src", "lax", "control_flow", "loops.py")
_SHARD_MAP_FILE = os.path.join(JAX_FOLDER, "_src", "shard_map.py")


@dataclass(frozen=True)
class JitCall:
    """One call of a jitted function, with the program that jit traced or found for it."""

    # The same object for all calls of one `jax.jit(...)`.
    wrapper: Any
    function: Any
    jaxpr: Any
    traced_arguments: Sequence[Any]


def wrap_jit_creation(note: Callable[[Any], None]) -> None:
    """Give `note` the `JitCall.wrapper` of each function that is jitted."""

    def wrapper(create: Callable[..., Any]) -> Callable[..., Any]:
        def noting(function: Any, options: Any) -> Any:
            if not is_executing():
                note(options)
            return create(function, options)

        return noting

    patches.wrap(private("pjit"), "_cpp_pjit", wrapper)


def wrap_jit_lookup(around: Callable[[Any, Callable[[], JitCall]], None]) -> None:
    """`around` is given the function, and must call the lookup, which may trace it."""

    def wrapper(infer: Callable[..., Any]) -> Callable[..., Any]:
        def watched(function: Any, options: Any, args: Any, kwargs: Any) -> Any:
            # Most calls are of `jax.numpy`'s functions, from within a trace.
            is_jax = str(getattr(function, "__module__", "")).startswith("jax.")
            if (is_jax and is_tracing()) or is_executing():
                return infer(function, options, args, kwargs)
            results = []

            def look_up() -> JitCall:
                results.append(infer(function, options, args, kwargs))
                found, arguments = results[0]
                return JitCall(options, function, found.params["jaxpr"], arguments)

            around(function, look_up)
            return results.pop()

        return watched

    patches.wrap(private("pjit"), "_infer_params", wrapper)


def input_types(jaxpr: Any) -> list[Any]:
    return [variable.aval for variable in open_jaxpr(jaxpr)[0].invars]


def loop_being_staged(frame: FrameType | None) -> FrameType | None:
    """The frame of the innermost `scan`, `while_loop` or the like whose body `frame` is in."""
    while frame is not None and frame.f_back is not None:
        is_staging = frame.f_code.co_name.startswith("trace_to_jaxpr")
        frame = frame.f_back
        if is_staging and frame.f_code.co_filename == _LOOPS_FILE:
            return frame
    return None


def is_in_shard_map(code: CodeType) -> bool:
    return code.co_filename == _SHARD_MAP_FILE


def vmap_being_traced(frame: FrameType | None) -> FrameType | None:
    return _caller_named("vmap_f", frame)


def is_only_for_shapes(frame: FrameType | None) -> bool:
    return _caller_named("eval_shape", frame) is not None


def _caller_named(name: str, frame: FrameType | None) -> FrameType | None:
    while frame is not None and frame.f_code.co_name != name:
        frame = frame.f_back
    return frame


def is_tracer(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def wrap_tracer_errors(note: Callable[[BaseException, Any], None]) -> None:
    """Give `note` each of JAX's errors about a tracer, and the tracer, as the error is made."""

    def wrapper(initialise: Callable[..., None]) -> Callable[..., None]:
        def noting(error: BaseException, *args: Any, **kwargs: Any) -> None:
            initialise(error, *args, **kwargs)
            callers = (sys._getframe(1), sys._getframe(2))
            for tracer in [f.f_locals["tracer"] for f in callers if "tracer" in f.f_locals][:1]:
                note(error, tracer)

        return noting

    patches.wrap(private("errors")._JAXErrorMixin, "__init__", wrapper)


def has_escaped(tracer: Any, stack: Iterator[FrameType]) -> bool:
    """Whether the transformation that made a tracer is no longer among the callers."""
    frames = (frame for frame in stack if frame.f_code.co_filename.startswith(JAX_FOLDER))
    values = (value for frame in frames for value in frame.f_locals.values())
    return not any(value is tracer._trace for value in values)


def traced_for(tracer: Any) -> str | None:
    """The transformation that a tracer belongs to, by the name that users know."""
    name = getattr(getattr(tracer, "_debug_info", None), "traced_for", None)
    known = {"BatchTracer": "vmap", "JVPTracer": "grad", "LinearizeTracer": "grad"}
    return name or known.get(type(tracer).__name__)


def stack_that_made(tracer: Any) -> Iterator[tuple[CodeType, int]]:
    traceback = getattr(getattr(tracer, "_line_info", None), "traceback", None)
    return stack_of(traceback) if traceback else iter(())
