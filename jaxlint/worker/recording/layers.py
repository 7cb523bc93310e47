"""Notice the layers that a model's constructor makes and does not keep among its leaves."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable
from typing import Any

import jax

from ...shared.record import StrayLayer
from .. import run_state
from ..patches import Function
from .transformations import variables_of

# While a model is being constructed: the site and the variables of each layer made so far.
_layers: contextvars.ContextVar[list[tuple[int, tuple[int, ...]]] | None]
_layers = contextvars.ContextVar("layers", default=None)


def equinox_constructor(construct: Function) -> Function:
    return _watched(construct, lambda module: module)


def nnx_constructor(construct: Function) -> Function:
    # Its modules may refer to each other in a cycle, which a pytree cannot.
    return _watched(construct, lambda module: sys.modules["flax.nnx"].state(module))


def _watched(construct: Function, as_pytree: Callable[[Any], Any]) -> Function:
    def variables(module: Any) -> tuple[int, ...]:
        return variables_of(jax.tree.leaves(as_pytree(module)))

    def watched(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        recorder = run_state.current.recorder
        if not recorder.project.owns(sys._getframe(1).f_code.co_filename):
            return construct(cls, *args, **kwargs)
        start, layers = len(recorder.events), _layers.get()
        if layers is not None:
            layer = construct(cls, *args, **kwargs)
            if len(recorder.events) > start:  # Otherwise it made no array.
                layers.append((recorder.here(), variables(layer)))
            return layer
        layers = []
        token = _layers.set(layers)
        try:
            model = construct(cls, *args, **kwargs)
        finally:
            _layers.reset(token)
        kept = variables(model) if layers else ()
        leaves, now, entry = set(kept), len(recorder.events), len(recorder.entries) - 1
        for site, own in layers:
            if own and leaves.isdisjoint(own):
                recorder.observations.append(StrayLayer(now, site, entry, own, cls.__name__, kept))
        return model

    return watched
