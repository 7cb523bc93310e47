"""Where an array gets into a compiled function, and what the code calls the two."""

from __future__ import annotations

from typing import NamedTuple

from jaxlint.rule import Frame, Graph, Op
from jaxlint.rule.record import Capture, Compilation

from .constants import BakedArray


class Place(NamedTuple):
    at: Frame
    variable: str | None = None


def place_of(graph: Graph, program: Op, array: BakedArray) -> Place | None:
    """Where the trace makes it, or reads the variable that holds it, or else is given it."""
    if array.constant.made_while_tracing:
        return Place(array.made_at[0]) if array.made_at else None
    for capture in graph.record.observed(Capture):
        is_ours = capture.event == program.event or graph.stack(capture.site) == program.frames
        if is_ours and _holds(graph, capture, array):
            return Place(capture.at, capture.subject)
    frames = jitted_at(graph, program) or array.reader.frames
    return Place(frames[0]) if array.reader.frames else None


def _holds(graph: Graph, capture: Capture, array: BakedArray) -> bool:
    if array.constant.on_host:  # JAX converts it, and so holds a copy.
        return array.value.type.size in capture.host_sizes
    return any(graph.array(variable) is array.value.captured for variable in capture.variables)


def jitted_at(graph: Graph, program: Op) -> tuple[Frame, ...]:
    compilations = (c for c in graph.record.observed(Compilation) if c.event == program.event)
    return next((graph.stack(c.jitted_at)[:1] for c in compilations), ())


def function_name(program: Op, array: BakedArray) -> str | None:
    names = (op.params.get("name", "") for op in (program, array.holder))
    # Some wrappers compile the function under a name of their own.
    running = {frame.function for frame in array.reader.frames if frame.function.isidentifier()}
    return next((name for name in names if name in running), None)
