"""How each eager array is split over a mesh, as far as that is known without compiling."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.record import Mesh, Shape, Sharding


class Split(NamedTuple):
    mesh: Mesh
    # The mesh axes for each leading dimension.
    partitions: tuple[tuple[str, ...], ...]

    def __str__(self) -> str:
        parts = (
            repr(axes if len(axes) > 1 else next(iter(axes), None)) for axes in self.partitions
        )
        return f"PartitionSpec({', '.join(parts)})"

    def count(self, axes: Iterable[str]) -> int:
        sizes = dict(zip(self.mesh.axis_names, self.mesh.axis_sizes, strict=True))
        return math.prod(sizes[axis] for axis in axes)

    @property
    def ways(self) -> int:
        return math.prod(map(self.count, self.partitions))

    def fitted_to(self, shape: Shape) -> Split | None:
        """Itself if it divides the shape, or else all its axes on the longest dimension it can."""
        sizes = zip(shape, map(self.count, self.partitions), strict=False)
        if len(self.partitions) <= len(shape) and all(size % n == 0 for size, n in sizes):
            return self
        fitting = [dimension for dimension, size in enumerate(shape) if size % self.ways == 0]
        if not fitting:
            return None
        axes = tuple([axis for axes in self.partitions for axis in axes])
        return Split(self.mesh, (*[()] * max(fitting, key=shape.__getitem__), axes))


def split_by(sharding: Sharding | None) -> Split | None:
    """None if every device that has the array has all of it."""
    if sharding is None or sharding.mesh is None:
        return None
    split = Split(sharding.mesh, tuple([axes or () for axes in sharding.spec.partitions]))
    return split if split.ways > 1 else None


class Placements:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._known = graph, dict[Value, Split | None]()
        self._trains = {op.event for op in graph.ops if op.backward}

    def split_of(self, array: Value) -> Split | None:
        if array not in self._known:
            self._known[array] = self._work_out(array)
        return self._known[array]

    def _work_out(self, array: Value) -> Split | None:
        """Where a jit leaves it to the compiler, the record has only a guess from the shapes."""
        graph, event, recorded = self._graph, array.producer, split_by(array.type.sharding)
        if event is None or not graph.calls_users_jit(event) or not _is_left_open(event, array):
            return recorded
        program = graph.first_run(event)
        if program.event in self._trains:
            return recorded
        body = program.scopes[0]
        sources = graph.upstream([body.outputs[event.outputs.index(array)]], set(body.inputs))
        ops = sorted((node for node in sources if isinstance(node, Op)), key=lambda op: -op.order)
        for op in ops:
            if op.primitive == "sharding_constraint" and op.outputs[0].type == array.type:
                return split_by(op.params.get("sharding"))
        given = (v for v, inner in zip(event.inputs, body.inputs, strict=False) if inner in sources)
        is_split = any(split_by(value.type.sharding) for value in given)
        is_mapped = any(outer.primitive == "shard_map" for op in ops for outer in op.enclosing())
        return recorded if is_split or is_mapped else None


def _is_left_open(event: Op, array: Value) -> bool:
    mesh = array.type.sharding.mesh if array.type.sharding else None
    requested = event.params.get("out_shardings") or [None] * len(event.outputs)
    is_explicit = mesh is not None and "Auto" not in mesh.axis_types
    return not is_explicit and requested[event.outputs.index(array)] is None
