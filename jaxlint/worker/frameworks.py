"""Hooks in other libraries, which can only be set once the script has imported them."""

from __future__ import annotations

import functools
import sys
from typing import Any

import jax

from ..record import Initialisation
from . import internals, session
from .transformations import Function, replace, variables_of


def watch() -> None:
    """Hook any of these libraries that has been imported since the last call."""
    hooks = [
        ("flax.core", "init", _flax_init),
        ("numpy.testing._private.utils", "assert_array_compare", _lenient_comparison),
        ("haiku", "transform_with_state", _haiku_transform),
        ("haiku._src.transform", "transform_with_state", _haiku_transform),
    ]
    for module, name, wrapper in hooks:
        replace(sys.modules.get(module), name, wrapper)
    multi_transform = sys.modules.get("haiku._src.multi_transform")
    replace(getattr(multi_transform, "hk", None), "transform_with_state", _haiku_transform)


def _initialising(framework: str, init: Function, pick_variables: Function) -> Function:
    @functools.wraps(init)
    def watched(*args: Any, **kwargs: Any) -> Any:
        current = session.current
        data = variables_of(jax.tree.leaves((args[1:], kwargs)))  # The first is the random key.
        call = Initialisation(current.recorder.here(), framework, not internals.is_staging(), data)
        with current.recorder.tagged(current.recorder.add_call(call)), current.loops.uncut():
            returned = init(*args, **kwargs)
        call.variables = variables_of(jax.tree.leaves(pick_variables(returned)))
        return returned

    return watched


def _flax_init(init: Function) -> Function:
    return lambda *args, **kwargs: _initialising("Flax", init(*args, **kwargs), lambda out: out[1])


def _haiku_transform(transform: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        pair = transform(*args, **kwargs)
        return pair._replace(init=_initialising("Haiku", pair.init, lambda out: out))

    return watched


def _lenient_comparison(compare: Function) -> Function:
    """`np.testing` has no reason to fail a script over values that the dry run made up."""

    def lenient(*args: Any, **kwargs: Any) -> None:
        try:
            compare(*args, **kwargs)
        except AssertionError:
            if not (session.current.guesses.made_up or session.current.loops.cuts):
                raise

    return lenient
