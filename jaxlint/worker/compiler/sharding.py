"""What sharding did to a program: its collectives, and how each buffer is split."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...shared.record import Collective, CompiledBuffer, Shape
from .hlo import COLLECTIVES, Instruction, Module, arrays_in, nbytes_of
from .meshes import Axes, Mesh

# The pass that splits each instruction. Just before it, each has its sharding.
PARTITIONER = "spmd-partitioning"


def collectives(module: Module, mesh: Mesh) -> Iterator[Collective]:
    for instruction, (runs, is_exact) in module.executions():
        kind = instruction.opcode.removesuffix("-start")
        if kind in COLLECTIVES:
            sent = sum(nbytes_of(module.instructions[name].type) for name in instruction.operands)
            # The type of an asynchronous one has its operands too.
            received = nbytes_of(instruction.type) - sent * (kind != instruction.opcode)
            yield Collective(
                kind,
                mesh.axes_of_collective(instruction.attributes),
                received if kind == "all-gather" else sent,
                runs,
                is_exact,
                _cause_of(instruction, module),
            )


def _cause_of(collective: Instruction, module: Module) -> str:
    """One that moves an argument may have no equation, and goes with what waits for it."""
    waiting = {collective.name}
    for instruction in module.computations[collective.computation]:
        if instruction is collective or not waiting.isdisjoint(instruction.operands):
            if equation := module.equation_of(instruction.name):
                return equation
            waiting.add(instruction.name)
    return ""


class _Split(NamedTuple):
    whole: Shape
    shape: Shape
    spec: tuple[Axes, ...]


class Splits:
    """From the module as it was before it was partitioned."""

    def __init__(self, module: Module, mesh: Mesh) -> None:
        self._mesh = mesh
        self._made: defaultdict[str, list[Instruction]] = defaultdict(list)
        for instruction in module.instructions.values():
            self._made["/".join(tag for _, tag in instruction.tags)].append(instruction)
        entry = module.computations[module.entry]
        self._arguments = {int(i.inside): i for i in entry if i.opcode == "parameter"}
        root = module.roots[module.entry]
        parts = map(module.instructions.__getitem__, root.operands)
        alone = [found for part in parts for found in self._of(part)[:1] or [None]]
        self._results = self._of(root) or (alone if root.opcode == "tuple" else [])

    def of(self, buffer: CompiledBuffer) -> CompiledBuffer:
        found = self._candidates(buffer)
        # XLA merges and reorders the axes of what is in between. It is better to say nothing.
        if len(found) != 1:
            return buffer
        ((whole, shape, spec),) = found
        return replace(buffer, shape=shape, global_shape=whole, spec=spec)

    def _candidates(self, buffer: CompiledBuffer) -> set[_Split]:
        def fitting(splits: list[_Split | None]) -> set[_Split]:
            alike = {s for s in splits if s and math.prod(s.shape) == math.prod(buffer.shape)}
            return {split for split in alike if split.shape == buffer.shape} or alike

        if buffer.argument in self._arguments:
            return fitting(self._of(self._arguments[buffer.argument]))
        if buffer.output is not None:
            return fitting(self._results[buffer.output : buffer.output + 1])
        # An equation's result is its last instruction. What a scan stacks is the loop's own.
        for instruction in reversed(self._made[buffer.equation] if buffer.equation else ()):
            if found := fitting(self._of(instruction)):
                return found
        path = buffer.equation
        while path := path.rpartition("/")[0]:
            loops = (i for i in self._made[path] if i.opcode == "while")
            if found := fitting([split for loop in loops for split in self._of(loop)]):
                return {split for split in found if split.shape == buffer.shape}
        return set()

    def _of(self, instruction: Instruction) -> list[_Split | None]:
        shardings = instruction.shardings
        shapes = [shape for _, shape in arrays_in(instruction.type)]
        if len(shardings) != len(shapes):
            return []
        splits = map(self._mesh.split, shardings, shapes)
        return [
            split and _Split(whole, *split) for whole, split in zip(shapes, splits, strict=True)
        ]
