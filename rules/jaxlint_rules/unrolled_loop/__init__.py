import ast
from collections.abc import Iterator

from jaxlint.rule import Context, Frame, Hazard, Rule, Threshold
from jaxlint.rule.syntax import Loop, iterable_of

from .unrolling import unrolled_loops


def check(context: Context) -> Iterator[Hazard]:
    iterations, equations = context.thresholds["turns"], context.thresholds["equations"]
    for found in unrolled_loops(context.graph, context.sources, iterations):
        if found.equations >= equations:
            yield Hazard(
                f"this loop is unrolled {found.iterations:,} times, "
                f"into {found.equations:,} equations",
                at=_header(found.first.frames[found.depth].path, found.loop),
                witness=found.first,
                note="tracing and compiling take longer with every iteration",
                help="use `lax.scan` or `lax.fori_loop`, or `vmap` if iterations are independent",
            )


def _header(path: str, loop: Loop) -> Frame:
    last = loop.test if isinstance(loop, ast.While) else iterable_of(loop) or loop
    return Frame(path, loop.lineno, loop.col_offset, last.end_lineno or 0, last.end_col_offset or 0)


RULE = Rule(
    name="unrolled-loop",
    summary="A Python loop is unrolled into hundreds of repeated equations",
    check=check,
    category="speed",
    on_by_default=False,
    thresholds={"turns": Threshold(32, "count"), "equations": Threshold(200, "count")},
)
