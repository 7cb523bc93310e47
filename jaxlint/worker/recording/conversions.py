"""Watch what JAX does to operands unasked: broadcasting them, and narrowing them to 32 bits."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ...shared.record import Broadcast, Narrowing
from .. import internals, run_state
from ..patches import Function
from ..project import live_frames


def install() -> None:
    internals.wrap_jit_call(_jit_call)
    internals.wrap_rank_promotion(_rank_promotion)
    internals.wrap_dtype_request(_dtype_request)


def _jit_call(call: Function) -> Function:
    # JAX's operators are jitted, and only here are their operands seen as they were before `vmap`.
    def watched(*args: Any, **kwargs: Any) -> Any:
        name, operands = internals.jit_call_operands(args)
        index = _new_broadcast(operands) if name in internals.ELEMENTWISE_JITS else None
        if index is None:
            return call(*args, **kwargs)
        with run_state.current.recorder.tagged(index):
            return call(*args, **kwargs)

    return watched


def _rank_promotion(promote: Function) -> Function:
    def watched(name: str, *operands: Any) -> Any:
        index = _new_broadcast(operands)
        if index is None:
            return promote(name, *operands)
        with run_state.current.recorder.tagged(index):
            return promote(name, *operands)

    return watched


def _new_broadcast(operands: Sequence[Any]) -> int | None:
    shapes = [tuple(getattr(operand, "shape", ())) for operand in operands]
    if len(set(map(len, shapes)) - {0}) < 2:
        return None
    # Only shapes that differ in nothing but unit axes could have been meant to line up.
    arrays = [shape for shape in shapes if any(n != 1 for n in shape)]
    if len(arrays) < 2 or len({tuple(n for n in shape if n != 1) for shape in arrays}) > 1:
        return None
    if not all(isinstance(n, int) for shape in arrays for n in shape):
        return None
    if not internals.is_called_directly(frame.f_code for frame in live_frames(sys._getframe(2))):
        return None
    recorder = run_state.current.recorder
    return recorder.add_call(Broadcast(recorder.here(), tuple(shapes)))


def _dtype_request(canonicalize: Function) -> Function:
    def watched(dtype: Any, *args: Any, **kwargs: Any) -> Any:
        given = canonicalize(dtype, *args, **kwargs)
        if given != dtype and dtype.kind in "fc":
            recorder = run_state.current.recorder
            recorder.observations.append(
                Narrowing(len(recorder.events), recorder.here(), dtype.name, given.name)
            )
        return given

    return watched
