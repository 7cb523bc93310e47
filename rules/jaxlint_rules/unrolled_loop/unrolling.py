"""Find the Python loops that ran while a program was traced, by the equations that they repeat."""

from __future__ import annotations

import ast
import functools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.rule import Frame, Graph, Op, Scope, Sources
from jaxlint.rule.syntax import Loop, is_in_header, loops_around, outwards

# Layers times heads is no reason for a scan, so nested loops need this many times the iterations.
NESTED_FACTOR = 6
# A loop, and the stack that called its function.
_Key = tuple[Loop, tuple[Frame, ...]]


class Unrolled(NamedTuple):
    loop: Loop
    first: Op
    # The position, in the stack of `first`, of the function that holds the loop.
    depth: int
    iterations: int
    equations: int


class _Run:
    """The equations of one execution of a loop."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.ops: list[Op] = []
        self.holds_a_finding = False


def unrolled_loops(graph: Graph, sources: Sources, fewest_iterations: int) -> Iterator[Unrolled]:
    """Of nested loops, the innermost that has enough iterations."""
    for op in graph.ops:
        # What is not compiled costs nothing to compile, and a target's callers are unknown.
        is_compiled = op.scopes and (op.primitive != "target" or op.parent)
        for scope in op.scopes if is_compiled else ():
            if len(scope.ops) >= fewest_iterations and not scope.ops[0].eager:
                yield from _in_scope(sources, op, scope, fewest_iterations)


def _in_scope(sources: Sources, parent: Op, scope: Scope, fewest: int) -> Iterator[Unrolled]:
    @functools.cache
    def loops_of(frames: tuple[Frame, ...]) -> dict[_Key, int]:
        return {
            (loop, frames[depth + 1 :]): depth
            for depth, frame in enumerate(frames)
            if frame not in parent.frames
            for loop in loops_around(sources, frame)
        }

    def end(key: _Key) -> Iterator[Unrolled]:
        run = running.pop(key)
        found = None if run.holds_a_finding else _measure(sources, key[0], run, fewest)
        if not (found or running or run.holds_a_finding):
            # Short loops may add up within a short one.
            sums = (_measure(sources, k[0], r, NESTED_FACTOR * fewest) for k, r in short.items())
            found = next(filter(None, sums), None)
        if found:
            for outer in running.values():
                outer.holds_a_finding = True
            yield found
        short.setdefault(key, _Run(run.depth)).ops += run.ops
        if not running:
            short.clear()

    # Outer loops began first, so in reverse the inner ones end first.
    running: dict[_Key, _Run] = {}
    short: dict[_Key, _Run] = {}
    for op in scope.ops:
        if op.transposes == parent.transposes and op.has_own_frame:
            loops = loops_of(op.frames)
            for key in [key for key in reversed(running) if key not in loops]:
                if not any(is_in_header(sources, frame, key[0]) for frame in op.frames):
                    yield from end(key)
            for key, depth in reversed(loops.items()):
                running.setdefault(key, _Run(depth)).ops.append(op)
    for key in list(reversed(running)):
        yield from end(key)


def _measure(sources: Sources, loop: Loop, run: _Run, fewest: int) -> Unrolled | None:
    if len(run.ops) < fewest:
        return None
    steps = [(op.frames, op.primitive, tuple([v.type for v in op.outputs])) for op in run.ops]
    counts = Counter(steps)
    # A step may occur several times in an iteration, or only in some. Most do so once in each.
    repeats = {step: count for step, count in counts.items() if count > 1}
    regular = [n for step, n in repeats.items() if not _is_conditional(sources, loop, step[0])]
    iterations = min(regular or repeats.values(), default=0)
    if iterations < fewest:
        return None
    repeated = (op for op, step in zip(run.ops, steps, strict=True) if counts[step] > 1)
    equations = sum(1 + sum(1 for _ in op.nested()) for op in repeated)
    return Unrolled(loop, run.ops[0], run.depth, iterations, equations)


def _is_conditional(sources: Sources, loop: Loop, frames: tuple[Frame, ...]) -> bool:
    """Whether there is an `if` between a loop and an equation."""
    for node in (node for frame in frames for node in outwards(sources, frame)):
        if node is loop or isinstance(node, ast.If | ast.IfExp):
            return node is not loop
    return False
