"""Code that a notebook runs in order to show something, and not for its result."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from jaxlint.analyses.surroundings import statement_at
from jaxlint.shared.record import Frame
from jaxlint.source.sources import Sources

COMPARED_FOR_SPEED = "the notebook sets this against something else with `%timeit`"


def is_shown_by_notebook(sources: Sources, frame: Frame) -> bool:
    """Whether a cell evaluates this once, just to show what it gives."""
    source = sources[frame.path]
    statement = statement_at(sources, frame) if source.notebook else None
    return isinstance(statement, ast.Expr) and source.parents[statement] is source.tree


def is_compared_for_speed(sources: Sources, stack: Sequence[Frame]) -> bool:
    """Whether a notebook sets this against something else with `%timeit`, and so shows its cost."""
    notebook = sources[stack[-1].path].notebook
    lines = [line for cell in notebook.cells for line in cell.written] if notebook else []
    timed = [line.partition("#")[0] for line in lines if line.lstrip().startswith("%timeit")]
    called = set(re.findall(r"(\w+)\(", "\n".join(timed)))
    return len(timed) > 1 and any(frame.function in called for frame in stack)
