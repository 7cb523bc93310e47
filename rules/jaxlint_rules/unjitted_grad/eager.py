"""The arrays that an eager gradient really allocates, and that compiling it could avoid."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.memory import stacked_residuals
from jaxlint.rule.record import Differentiation


class EagerGradient(NamedTuple):
    call: Differentiation
    ops: list[Op]
    largest: Value | None


def eager_differentiations(graph: Graph) -> Iterator[EagerGradient]:
    """Each outermost eager gradient or Jacobian. A lone `jvp` keeps nothing, and is left out."""
    # A scan stacks its residuals under jit too.
    stacks = [value for residuals in stacked_residuals(graph) for value in residuals.stacked]
    unavoidable = {copy for value in stacks for copy in graph.copies(value)}
    for call, all_ops in graph.ops_by_call(Differentiation).items():
        ops = [op for op in all_ops if op.eager and op.gradient is call]
        if call.count and ops:
            results = unavoidable.union(map(graph.array, call.results))
            read = {value for op in ops for value in op.inputs}
            # What the backward pass makes and never reads is the gradient itself.
            made = [v for op in ops for v in op.outputs if v in read or not op.backward]
            intermediates = (value for value in made if value not in results)
            largest = max(intermediates, key=lambda value: value.type.nbytes, default=None)
            yield EagerGradient(call, ops, largest)
