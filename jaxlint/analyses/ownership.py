"""Whether the user could change something, or a library does it beyond their control."""

from __future__ import annotations

from jaxlint import libraries
from jaxlint.graph import Graph, Op
from jaxlint.record import Site


def is_users(place: Site | Op) -> bool:
    """Whether project code asked for this, itself or through a framework's thin wrapper."""
    transparent = libraries.FRAMEWORKS | libraries.CALLBACK_RUNNERS
    return bool(place.frames) and transparent.issuperset(place.libraries)


def is_inside_jax_function(op: Op) -> bool:
    """Whether this is part of one of JAX's own compiled functions, such as `expm`."""
    jits = (outer for outer in (op, *op.enclosing()) if outer.primitive == "jit")
    return any(scope.body.defined_by_jax for jit in jits for scope in jit.scopes)


def is_users_program(graph: Graph, event: Op) -> bool:
    """Whether an event calls a jitted function that is not one of JAX's own."""
    scopes = graph.first_run(event).scopes if event.primitive == "jit" else ()
    return any(not scope.body.defined_by_jax for scope in scopes)
