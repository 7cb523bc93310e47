"""The arrays that eager code really allocates, and that compiling it could avoid."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from jaxlint.analyses.residuals import stacked_residuals
from jaxlint.graph import Graph, Op, Value, primitives
from jaxlint.record import Call, Differentiation, Initialisation

_Call = TypeVar("_Call", bound=Call)


@dataclass(frozen=True)
class EagerRun(Generic[_Call]):
    call: _Call
    ops: list[Op]
    intermediates: list[Value]

    @property
    def largest(self) -> Value | None:
        return max(self.intermediates, key=lambda value: value.type.nbytes, default=None)


def eager_differentiations(graph: Graph) -> Iterator[EagerRun[Differentiation]]:
    """Each outermost eager gradient or Jacobian. A lone `jvp` keeps nothing, and is left out."""
    # A scan stacks its residuals under jit too.
    stacks = [value for residuals in stacked_residuals(graph) for value in residuals.stacked]
    unavoidable = {copy for value in stacks for copy in graph.copies(value)}
    for call, all_ops in graph.ops_by_call(Differentiation).items():
        ops = [op for op in all_ops if op.eager and op.gradient is call]
        if call.count and ops:
            results = graph.eager_values(call.results) | unavoidable
            read = {value for op in ops for value in op.inputs}
            # What the backward pass makes and never reads is the gradient itself.
            made = [v for op in ops for v in op.outputs if v in read or not op.backward]
            yield EagerRun(call, ops, [value for value in made if value not in results])


def eager_initialisations(graph: Graph) -> Iterator[EagerRun[Initialisation]]:
    """Each eager `init`, with the arrays of its forward pass: those that jit would not make."""
    for call, all_ops in graph.ops_by_call(Initialisation).items():
        ops = [op for op in all_ops if op.eager and op.calls_of(Initialisation)[0] is call]
        if call.eager and ops:
            made = [value for op in ops for value in op.outputs]
            variables = graph.eager_values(call.variables)
            # Running statistics come from the data, and do not make its path an initialiser.
            given = {value for op in ops for value in op.inputs}.difference(made)
            data = [value for value in given if value.type.shape and not value.type.may_be_keys]
            initialisers = graph.upstream(variables) - graph.downstream(data)
            parameters = _views_of(variables | {v for v in made if v in initialisers}, ops)
            yield EagerRun(call, ops, [value for value in made if value not in parameters])


def _views_of(parameters: set[Value], ops: list[Op]) -> set[Value]:
    """Parameters cast, transposed or scaled, which are still parameters to the user."""
    views = set(parameters)
    for op in ops:
        arrays = [value for value in op.inputs if value.type.shape]
        if arrays and views.issuperset(arrays):
            # A cast can double the bytes. A broadcast over the batch is forward work.
            growth = 2 if op.primitive in primitives.LAYOUT else 1
            limit = growth * max(value.type.nbytes for value in arrays)
            views.update(value for value in op.outputs if value.type.nbytes <= limit)
    return views
