"""What sharding does to a program: the data that it moves, and how its buffers are split."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

from jaxlint.graph import Graph, Op
from jaxlint.memory.programs import Equations
from jaxlint.memory.timeline import Buffer
from jaxlint.shared.record import Compiled, Frame, Shape

Spec = tuple[tuple[str, ...], ...]
_RESHARDING = ("device_put", "mesh_cast", "reshard", "sharding_constraint")


@dataclass(frozen=True)
class Transfer:
    """The collectives of one kind, over the same axes, that one expression leads to."""

    kind: str
    axes: tuple[str, ...]
    at: Frame | None
    # Whether the code has a collective or a change of sharding there, or the gradient of one.
    is_asked_for: bool
    # False if one is in a branch or in a loop of unknown length, which counts once.
    is_exact: bool


def transfers(graph: Graph, compiled: Compiled) -> list[tuple[Transfer, int, int]]:
    """Each with its bytes on one device in one call, and how often it runs. Most bytes first."""
    if not compiled.collectives:
        return []
    equations = Equations(graph, graph.first_run(graph.events[compiled.event]))
    nbytes, runs = Counter[Transfer](), Counter[Transfer]()
    for seen in compiled.collectives:
        op = equations.find(seen.equation)
        if op and not _moves_data(op) and "reduce" not in seen.kind:
            op = _resharding_after(graph, op) or op
        at = op.frames[0] if op and op.frames else None
        transfer = Transfer(seen.kind, seen.axes, at, bool(op and _moves_data(op)), seen.is_exact)
        nbytes[transfer] += seen.nbytes * seen.runs
        runs[transfer] += seen.runs
    return [(transfer, size, runs[transfer]) for transfer, size in nbytes.most_common()]


def _moves_data(op: Op) -> bool:
    return "mesh_axes" in op.params or op.primitive in _RESHARDING


def _resharding_after(graph: Graph, op: Op) -> Op | None:
    """XLA moves a constraint onto what makes its operand, or onto the scan that slices that."""
    made = [value for scope in op.scopes for value in scope.inputs] or op.outputs
    return next(
        (u for value in made for u in graph.users(value) if u.primitive in _RESHARDING), None
    )


def split_of(buffer: Buffer) -> tuple[Shape | None, Shape | None, Spec | None]:
    """Its shape on one device, its shape on all together, and its `PartitionSpec`."""
    kind = buffer.type
    if kind is None or buffer.spec is not None or not (kind.sharding and kind.sharding.mesh):
        return kind.shape if kind else None, buffer.global_shape, buffer.spec
    # An array outside any program has its global type.
    mesh, given = kind.sharding.mesh, kind.sharding.spec.partitions
    sizes = dict(zip(mesh.axis_names, mesh.axis_sizes, strict=True))
    spec = (*(axes or () for axes in given), *[()] * (len(kind.shape) - len(given)))
    pieces = [math.prod(map(sizes.__getitem__, axes)) for axes in spec]
    if kind.nbytes != buffer.nbytes * math.prod(pieces):
        return kind.shape, None, None
    return tuple(size // n for size, n in zip(kind.shape, pieces, strict=True)), kind.shape, spec
