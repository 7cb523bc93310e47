"""The parts of a forward pass that are worth a checkpoint each: functions, and bodies of loops."""

from __future__ import annotations

import ast
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from jaxlint.graph import Op
from jaxlint.memory.flops import times_run
from jaxlint.shared.record import CheckpointedBlock, Frame
from jaxlint.source.sources import Sources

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
    # How often each equation outside its own loops occurs, by how many calls deep it is.
    counts: defaultdict[int, Counter[Hashable]] = field(
        default_factory=lambda: defaultdict(Counter)
    )

    @property
    def repeats(self) -> int:
        """Roughly how many times it runs."""
        return statistics.mode(self.counts[min(self.counts)].values()) if self.counts else 1


def promising_blocks(
    sources: Sources, ops: Iterable[Op], outside: Collection[Frame]
) -> list[Block]:
    """The blocks of a gradient's `ops`, best first. `outside` is the stack that takes it."""
    blocks: dict[CheckpointedBlock, Block] = {}
    around: dict[Frame, list[Block]] = {}
    everything = 1
    for op in ops:
        # Dead code counts: under a checkpoint round everything, the forward pass may be dead.
        if op.backward or op.scopes:
            continue
        nbytes = times_run(op) * sum(value.type.nbytes for value in op.outputs)
        everything += nbytes
        inside = [frame for frame in op.frames if frame not in outside]
        seen: list[Block] = []
        for depth, frame in enumerate(inside):
            if frame not in around:
                found = _blocks_around(sources, frame)
                around[frame] = [blocks.setdefault(block.change, block) for block in found]
            for block in around[frame]:
                is_whole_function = frame is inside[-1] and not block.change.is_loop
                if block not in seen and not is_whole_function:
                    block.nbytes += nbytes
                    block.libraries.update(op.libraries)
                    if not any(inner.change.is_loop for inner in seen):
                        block.counts[depth][op.frames[: depth + 1], op.primitive] += 1
                    seen.append(block)

    def saving(block: Block) -> float:
        # A block's own residuals come back while it is recomputed.
        share = block.nbytes / everything
        return share * (1 - 1 / block.repeats if block.repeats > 1 else 1 - share)

    kept: list[Block] = []
    for block in sorted(blocks.values(), key=lambda block: block.change.is_loop):
        if saving(block) > _ALIKE / 2 and not any(_is_like(block, other) for other in kept):
            kept.append(block)
    return sorted(kept, key=saving, reverse=True)


def _is_like(block: Block, other: Block) -> bool:
    """A function is easier to wrap than a loop that does little but call it."""
    tolerance = _ALIKE * other.nbytes if block.change.is_loop else 0
    return block.repeats == other.repeats and abs(block.nbytes - other.nbytes) <= tolerance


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
