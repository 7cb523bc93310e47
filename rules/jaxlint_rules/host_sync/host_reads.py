"""Reads of device values that hold up every step of a loop."""

from __future__ import annotations

import ast
import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxlint.rule import Frame, Graph, Op, Sources
from jaxlint.rule.dataflow import is_users, loop_of
from jaxlint.rule.record import Differentiation, Interval, LoopCut, Site, Wait
from jaxlint.rule.syntax import Function, SourceFile, last_name, syntax_at

MOST_STEPS_PER_READ = 4
# Calls that only convert, combine, keep or show what they are given.
_PASSIVE = frozenset(
    "abs add add_scalar all any append array asarray bool debug device_get dict extend float "
    "format info int isfinite isinf isnan item items list log map max mean min print repr round "
    "scalar set_description set_postfix sqrt str sum tolist tree_map tuple update warning "
    "write".split()
)


class SteadyRead(NamedTuple):
    wait: Wait
    # The step whose result it first waits for.
    step: int
    # None if the loop's length is unknown.
    times: int | None


def steady_reads(graph: Graph, sources: Sources, fewest: int) -> Iterator[SteadyRead]:
    """The first read of each loop that reads after each of `fewest` steps or more."""
    record = graph.record
    by_site: defaultdict[int, list[tuple[int, Wait]]] = defaultdict(list)
    for position, seen in enumerate(record.observations):
        if isinstance(seen, Wait) and seen.fetches and is_users(graph.site(seen.site)):
            by_site[seen.site].append((position, seen))
    repeated = [reads for reads in by_site.values() if len(reads) > 1]
    if not repeated:
        return
    events = graph.events
    steps = [event.event for event in events if _is_step(event)]
    # A loop that times each step has to wait for it.
    timed = {i for t in record.observed(Interval) for i in _if_one_step(t, steps)}
    cut_at = {c: i for i, c in enumerate(record.observations) if isinstance(c, LoopCut)}
    covered: set[Site] = set()
    for reads in repeated:
        frames = graph.stack(reads[0][1].site)
        count, is_known, awaited = 0, True, []
        for (earlier, before), (position, read) in itertools.pairwise(reads):
            maker = None if read.variable is None else graph.array(read.variable).producer
            made = maker.event if maker else -1
            since = steps[bisect.bisect_left(steps, before.event) : bisect.bisect(steps, made)]
            is_frequent = since and len(since) <= MOST_STEPS_PER_READ and timed.isdisjoint(since)
            # A loop that lies wholly between the two reads stands for many steps.
            between = (c for c in cut_at if earlier < c.first_observation and cut_at[c] < position)
            if is_frequent and all(cut.skipped == 0 for cut in between):
                around = (c for c, end in cut_at.items() if c.first_observation <= position < end)
                cuts = [cut for cut in around if _on_every_iteration(sources, cut, frames)]
                count += math.prod(1 + (cut.skipped or 0) for cut in cuts)
                is_known &= all(cut.skipped is not None for cut in cuts)
                awaited.append(since[-1])
        if count + 1 >= fewest and awaited and events[awaited[0]].site not in covered:
            covered.add(events[awaited[0]].site)
            if not _is_needed_on_host(sources, frames):
                yield SteadyRead(reads[0][1], awaited[0], count + 1 if is_known else None)


def _is_step(event: Op) -> bool:
    """A call of a compiled program. One that is a loop over many steps is already the remedy."""
    if not (event.program and event.runs_compiled_code) or event.backward:
        return False
    loops = [event.calls, *event.program.loops] if event.traits.loop else event.program.loops
    return not loops or any(isinstance(call, Differentiation) for calls in loops for call in calls)


def _if_one_step(interval: Interval, steps: Sequence[int]) -> Sequence[int]:
    first, last = (bisect.bisect_left(steps, end.event) for end in (interval.start, interval.stop))
    return steps[first:last] if last - first == 1 else ()


def _on_every_iteration(sources: Sources, cut: LoopCut, frames: Sequence[Frame]) -> bool:
    """Whether no branch between a loop and a read can go one way on some iterations only."""
    loop = loop_of(sources, cut)
    if loop is None:
        return False
    stored = {ast.unparse(n) for n in ast.walk(loop) if isinstance(getattr(n, "ctx", 0), ast.Store)}

    def is_steady(test: ast.expr) -> bool:
        while isinstance(test, ast.UnaryOp):
            test = test.operand
        return isinstance(test, ast.Name | ast.Attribute) and ast.unparse(test) not in stored

    for frame in frames:
        source = sources[frame.path]
        node = syntax_at(sources, frame)
        for child, parent in itertools.pairwise((node, *source.enclosing(node)) if node else ()):
            if not all(map(is_steady, _tests_before(source, child, parent))):
                return False
            if parent is loop:
                return True
            if isinstance(parent, ast.BoolOp) and child is not parent.values[0]:
                return False
            if isinstance(parent, Function):
                break
    return False


def _tests_before(source: SourceFile, child: ast.AST, parent: ast.AST) -> Iterator[ast.expr]:
    """Those of its parent, and of the guard clauses above it, that decide whether a node runs."""
    if isinstance(parent, ast.If | ast.IfExp) and child is not parent.test:
        yield parent.test
    block = getattr(parent, "body", None)
    for above in block[: block.index(child)] if isinstance(block, list) and child in block else ():
        if isinstance(above, ast.If) and source.nodes_in(above, ast.Continue, ast.Return):
            yield above.test


def _is_needed_on_host(sources: Sources, frames: Sequence[Frame]) -> bool:
    """Whether the value goes on to code that works with it, such as a simulator."""
    for frame in frames:
        source = sources[frame.path]
        node = syntax_at(sources, frame)
        uses = set(_uses(source, node, depth=2)) if node else {"work"}
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            return True  # It is an index into NumPy data.
        if "return" not in uses or "work" in uses:
            return "work" in uses
    return False


def _uses(source: SourceFile, node: ast.AST, depth: int) -> Iterator[str]:
    for outer in (node, *source.enclosing(node)):
        parent = source.parents.get(outer)
        is_index = isinstance(parent, ast.Subscript) and parent.slice is outer
        if isinstance(outer, ast.JoinedStr):
            return
        # A loop that tests the value in order to go on cannot do without it.
        is_condition = isinstance(outer, ast.While)
        # A call whose result is dropped is there to report.
        is_argument = isinstance(outer, ast.Call) and not (
            last_name(outer.func) in _PASSIVE or isinstance(parent, ast.Expr)
        )
        if is_index or is_condition or is_argument:
            yield "work"
        elif isinstance(outer, ast.Return | ast.Yield):
            yield "return"
        elif isinstance(outer, ast.Assign) and depth:
            for use in _later_reads(source, outer):
                yield from _uses(source, use, depth - 1)
        if isinstance(outer, ast.stmt):
            return


def _later_reads(source: SourceFile, assignment: ast.Assign) -> Iterator[ast.Name]:
    """Those in the same iteration of the loop or in its next test, or in the same function."""
    targets = (node for target in assignment.targets for node in ast.walk(target))
    names = {n.id for n in targets if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    around = source.enclosing(assignment)
    block = next((b for b in around if isinstance(b, ast.For | ast.While | Function)), assignment)
    later = (n for n in ast.walk(block) if getattr(n, "lineno", 0) > assignment.lineno)
    for node in (*later, *(ast.walk(block.test) if isinstance(block, ast.While) else ())):
        if isinstance(node, ast.Name) and node.id in names:
            yield node
