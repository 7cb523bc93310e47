"""The arrays that a compiled program holds by value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from jaxlint.rule import Frame, Graph, Op, Sources, Value
from jaxlint.rule.record import Constant
from jaxlint.rule.syntax import takes_size_from_an_argument

# Every version of JAX embeds a constant this small, at no cost worth a word.
SMALL = 1024


@dataclass(frozen=True, eq=False)
class BakedArray:
    value: Value
    constant: Constant
    # The compiled function that holds it, and the first equation that reads it.
    holder: Op
    reader: Op
    made_at: tuple[Frame, ...]

    @property
    def nbytes(self) -> int:
        return self.value.type.nbytes


def baked_arrays(graph: Graph, program: Op) -> Iterator[BakedArray]:
    """The live constants of a top-level program and of all that it calls, each once."""
    seen: set[int] = set()
    for holder in (program, *program.nested()):
        for value in (value for scope in holder.scopes for value in scope.constants):
            constant = value.constant
            if constant and constant.identity not in seen and graph.is_live(value):
                made_at = graph.stack(constant.made_at)
                if made_at or not holder.is_inside_jax_function:
                    seen.add(constant.identity)
                    reader = next(iter(graph.readers(value)), holder)
                    yield BakedArray(value, constant, holder, reader, made_at)


def follows_input(graph: Graph, sources: Sources, program: Op, array: BakedArray) -> bool:
    """Whether NumPy built the array from a traced shape, so that it grows as the input does.

    An index along one axis of a larger input does grow, but never comes to matter beside it.
    """
    if not (array.constant.made_while_tracing and array.made_at):
        return False
    maker = sources[array.made_at[0].path].expression_at(array.made_at[0])
    if maker is None or not takes_size_from_an_argument(sources, maker, array.made_at):
        return False
    shape, inputs = array.value.type.shape, program.scopes[0].inputs
    if sum(size > 1 for size in shape) < 2:
        largest_input = max((value.type.size for value in inputs), default=0)
        return math.prod(shape) >= largest_input > 1
    traced = (node for node in graph.downstream(inputs) if isinstance(node, Value))
    return array.nbytes > SMALL or any(value.type.shape == shape for value in traced)
