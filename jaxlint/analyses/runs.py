"""Find the loops that a dry run cut short in the source."""

from __future__ import annotations

import ast

from jaxlint.shared.record import LoopCut
from jaxlint.source.sources import Sources


def loop_of(sources: Sources, cut: LoopCut) -> ast.For | ast.While | None:
    """None for a loop that is not in the project's source, such as that of `timeit`."""
    loops: list[ast.For | ast.While] = sources[cut.loop.path].nodes(ast.For, ast.While)
    around = (loop for loop in loops if loop.lineno <= cut.loop.line <= loop.body[0].lineno)
    return min(around, key=lambda loop: cut.loop.line - loop.lineno, default=None)
