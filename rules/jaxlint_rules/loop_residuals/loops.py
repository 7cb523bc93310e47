"""The Python loops inside a compiled gradient, and what each keeps for the backward pass."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from jaxlint.rule import Context, Frame, Graph, Op, Value
from jaxlint.rule.syntax import Loop, loops_around


@dataclass(eq=False)
class UnrolledLoop:
    # A loop's header, or else the call of a library that loops over the project's blocks.
    at: Frame
    residuals: list[Value] = field(default_factory=list)
    # How often each equation of its body occurs, and how often each weight is read.
    equations: Counter[Hashable] = field(default_factory=Counter)
    weights: Counter[Value] = field(default_factory=Counter)

    @property
    def nbytes(self) -> int:
        return sum(value.type.nbytes for value in self.residuals)

    @property
    def iterations(self) -> int:
        return statistics.mode(self.equations.values())

    @property
    def is_of_layers(self) -> bool:
        """Whether most of the weights that it multiplies by belong to a single iteration."""
        own = sum(
            w.type.nbytes for w, reads in self.weights.items() if reads * 2 <= self.iterations
        )
        return own * 2 > sum(weight.type.nbytes for weight in self.weights)


def residuals_of(graph: Graph, program: Op, least: int) -> list[Value]:
    """As the jaxpr has them, unless they are sure to be under `least` bytes. XLA may keep fewer."""
    forward = (op for op in program.nested() if op.calls and not (op.backward or op.scopes))
    if sum(value.type.nbytes for op in forward for value in op.outputs) < least:
        return []
    backward = (op for op in program.nested() if op.backward and graph.is_live(op))
    origins = dict.fromkeys(graph.origin(value) for op in backward for value in op.inputs)
    return [value for value in origins if value.producer and _is_unrolled(value.producer)]


def unrolled_loops(context: Context, program: Op, residuals: list[Value]) -> list[UnrolledLoop]:
    graph, kept, loops = context.graph, set(residuals), dict[Frame, UnrolledLoop]()
    headers: dict[Frame, list[Frame]] = {}
    for op in filter(_is_unrolled, program.nested()):
        outside = graph.stack(op.gradient.site) if op.gradient else ()
        inside = [frame for frame in op.frames if frame not in outside]
        for frame in inside:
            if frame not in headers:
                found = loops_around(context.sources, frame)
                headers[frame] = [_header(context, frame, loop) for loop in found]
        # A library's container, such as `Sequential`, has no loop in the project's source.
        for at in dict.fromkeys([h for frame in inside for h in headers[frame]] or inside):
            loop = loops.setdefault(at, UnrolledLoop(at))
            loop.residuals += [value for value in op.outputs if value in kept]
            loop.equations[op.frames, op.primitive, tuple(value.type for value in op.outputs)] += 1
            operands = map(graph.origin, op.inputs) if op.traits.contraction else ()
            loop.weights.update(value for value in operands if _is_given(value))
    return list(loops.values())


def _is_unrolled(op: Op) -> bool:
    """Whether it is in a forward pass, and in no scan that is itself differentiated."""
    in_scan = any(outer.traits.loop and outer.gradient for outer in op.enclosing())
    return op.gradient is not None and not (op.backward or op.scopes or in_scan)


def _is_given(value: Value) -> bool:
    """Whether it comes from outside the gradient, itself or as a row of a stack."""
    op = value.producer
    if op and op.primitive in ("dynamic_slice", "slice", "unstack"):
        op = op.inputs[0].producer
    return op is None or op.gradient is None


def _header(context: Context, inside: Frame, loop: Loop) -> Frame:
    source = context.sources[inside.path]
    whole = source.frame_of(loop)
    end = (
        len(source.lines[whole.line - 1].encode())
        if whole.end_line > whole.line
        else whole.end_column
    )
    return Frame(whole.path, whole.line, whole.column, whole.line, end, inside.function)
