"""The parts of a forward pass that are worth a checkpoint each: functions, and bodies of loops."""

from __future__ import annotations

import ast
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from jaxlint.analyses.memory.flops import times_run
from jaxlint.graph import Graph, Op
from jaxlint.record import CheckpointedBlock, Frame
from jaxlint.source.file import Sources

# Two blocks that differ by less than this share of their bytes are taken to be the same.
_ALIKE = 0.1


@dataclass(eq=False)
class Block:
    change: CheckpointedBlock
    # The function's name, with its class if it has one.
    name: str
    at: Frame
    nbytes: int = 0
    libraries: set[str] = field(default_factory=set)
    # How often each equation in it occurs.
    counts: Counter[tuple[tuple[Frame, ...], str]] = field(default_factory=Counter)

    @property
    def repeats(self) -> int:
        return statistics.mode(self.counts.values())


def promising_blocks(
    graph: Graph, sources: Sources, ops: Iterable[Op], outside: Collection[Frame]
) -> list[Block]:
    """The blocks of a gradient's `ops`, best first. `outside` is the stack that takes it."""
    blocks: dict[CheckpointedBlock, Block] = {}
    around: defaultdict[Frame, list[Block]] = defaultdict(list)
    everything = 1
    for op in ops:
        if op.backward or op.scopes or not graph.is_live(op):
            continue
        nbytes = times_run(op) * sum(value.type.nbytes for value in op.outputs)
        everything += nbytes
        depths: dict[Block, int] = {}
        for depth, frame in enumerate(op.frames):
            if frame not in around and frame not in outside:
                found = _blocks_around(sources, frame)
                around[frame] = [blocks.setdefault(block.change, block) for block in found]
            depths.update(dict.fromkeys(around[frame], depth))
        for block, depth in depths.items():
            block.nbytes += nbytes
            block.libraries.update(op.libraries)
            block.counts[op.frames[: depth + 1], op.primitive] += 1

    def saving(block: Block) -> float:
        # A block's own residuals come back while it is recomputed.
        share = block.nbytes / everything
        return share * (1 - 1 / block.repeats if block.repeats > 1 else 1 - share)

    kept: list[Block] = []
    for block in sorted(blocks.values(), key=lambda block: block.change.is_loop):
        if saving(block) > _ALIKE / 2 and not any(_are_alike(block, other) for other in kept):
            kept.append(block)
    return sorted(kept, key=saving, reverse=True)


def _are_alike(a: Block, b: Block) -> bool:
    return (
        a.repeats == b.repeats
        and abs(a.nbytes - b.nbytes) < _ALIKE * b.nbytes
        and (a.change.is_loop or a.nbytes == b.nbytes)
    )


def _blocks_around(sources: Sources, frame: Frame) -> Iterator[Block]:
    source = sources[frame.path]
    holders = (n for n in source.parents if isinstance(n, ast.FunctionDef | ast.For | ast.While))
    nested = [n for n in holders if n.body[0].lineno <= frame.line <= (n.body[-1].end_lineno or 0)]
    nested.sort(key=lambda node: -node.lineno)
    function = next((node for node in nested if isinstance(node, ast.FunctionDef)), None)
    if function is None or function.name != frame.function:
        return
    owner = source.parents[function]
    name = f"{owner.name}.{function.name}" if isinstance(owner, ast.ClassDef) else function.name
    for node in nested[: nested.index(function) + 1]:
        lines = (node.body[0].lineno, node.body[-1].end_lineno or 0)
        change = CheckpointedBlock(frame.path, function.name, *lines, node is not function)
        header = source.lines[node.lineno - 1].encode()
        yield Block(
            change, name, Frame(frame.path, node.lineno, node.col_offset, node.lineno, len(header))
        )
