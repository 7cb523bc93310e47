"""Which stops of a run left JAX work that no trace saw."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jaxlint.analyses.blame import attributed, stop_of
from jaxlint.analyses.jax_work import JaxWork, Place, place_of
from jaxlint.analyses.loaders import at_fault
from jaxlint.analyses.surroundings import outwards, syntax_at
from jaxlint.shared.record import Frame, Initialisation, Record, Stop
from jaxlint.source import flow, syntax
from jaxlint.source.callables import Expression
from jaxlint.source.file import Function, last_name
from jaxlint.source.sources import Sources

_JUMPS = (ast.Return, ast.Continue, ast.Break)
_ONLY_CONVERT = ("broadcast_in_dim", "convert_element_type", "copy", "device_put", "reshape")


class Unchecked(NamedTuple):
    stop: Stop
    # The first JAX work that it left, where that can be pointed at.
    work: Frame | None


def left_unchecked(
    record: Record, sources: Sources, root: Path, other_ways: Sequence[Record] = ()
) -> list[Unchecked]:
    """The stops of a run, and of its runs with a branch taken the other way, each once.

    What any of these records traced has been checked.
    """
    found: dict[object, Unchecked] = {}
    for run in (record, *other_ways):
        # Another way to fail on the same made-up value is the same gap.
        blamed = {stop.guess for stop, _ in found.values() if stop.guess}
        if run.passed_over or any(entry.stop for entry in run.entries):
            for unchecked in _Run(run, (record, *other_ways), sources, root).unchecked():
                if unchecked.stop.guess not in blamed:
                    found.setdefault(unchecked.stop.at or unchecked.stop.cause, unchecked)
    return list(found.values())


def work_never_begun(sources: Sources, root: Path, script: str) -> Frame | None:
    """For a script that ran no JAX operation, the way to one that other arguments may open."""
    source, work = sources[script], JaxWork(sources, root, [script], has_results=False)
    # Click and Typer call these, by the name that they are given on the command line.
    commands = [
        statement
        for function in source.nodes(ast.FunctionDef)
        if any(last_name(getattr(d, "func", d)) == "command" for d in function.decorator_list)
        for statement in function.body
    ]
    found = (work.first_certain_in(Expression(source, s)) for s in (*source.tree.body, *commands))
    return next(filter(None, found), None)


class _Run:
    def __init__(self, record: Record, runs: Sequence[Record], sources: Sources, root: Path):
        self._record, self._sources, self._root = record, sources, root
        self._is_other_way = record is not runs[0]
        self._stacks = {stack for run in runs for stack in _traced_stacks(run)}
        stops = [*record.passed_over, *(entry.stop for entry in record.entries if entry.stop)]
        stacks = [*self._stacks, *(stop.stack for stop in stops)]
        files = (frame.path for stack in stacks for frame in stack)
        self._work = JaxWork(sources, root, files, has_results=not self._is_idle)
        self._absences = [stop for stop in record.passed_over if stop.how == "looked"]

    def unchecked(self) -> list[Unchecked]:
        found = [*self._of_entries(), *self._passed_over()]
        if not (found or self._is_other_way):
            # Each of these only tells why the run came to nothing, and one reason is enough.
            found += itertools.islice(self._reasons_for_doing_nothing(), 1)
        return found

    def _of_entries(self) -> Iterator[Unchecked]:
        for position, entry in enumerate(self._record.entries):
            # An annotated function is only tried: its real callers may not trace it.
            stop = stop_of(self._record, position, self._sources)
            if not (stop and entry.stop) or entry.evidence not in ("observed", "declared"):
                continue
            stop = self._for_missing_data(entry.stop) or stop
            if self._is_other_way and self._is_deliberate(stop):
                continue
            work = self._after(stop)
            if stop.kind == "missing-arguments" and stop.stack and not work:
                work = work_never_begun(self._sources, self._root, stop.stack[-1].path)
            if work or not stop.stack or entry.evidence == "declared":
                yield Unchecked(stop, work)

    def _passed_over(self) -> Iterator[Unchecked]:
        for stop in self._record.passed_over:
            if stop.how in ("exited", "gave up"):
                explained = None if self._is_other_way else self._for_missing_data(stop)
                if explained and (work := self._after(explained)):
                    yield Unchecked(explained, work)
            elif stop.how in ("ended", "handed") or (stop.how == "caught" and self._is_loss(stop)):
                work = self._within(stop, stop.left) if stop.left else self._after(stop)
                if work or not (stop.left or stop.stack):
                    yield Unchecked(attributed(stop, self._record, 0, self._sources), work)

    def _reasons_for_doing_nothing(self) -> Iterator[Unchecked]:
        yield from self._branches_without_data()
        if not self._is_idle or any(entry.stop for entry in self._record.entries[:1]):
            return
        for how in ("decorated", "gave up", "exited", "looked", "called"):
            for stop in (stop for stop in self._record.passed_over if stop.how == how):
                if stop.left:
                    work = self._within(stop, stop.left)
                elif how == "called" and stop.at and (path := self._path_to(stop.at)):
                    work = self._work.first_in(Expression(self._sources[stop.at.path], path[0]))
                else:
                    work = self._after(stop)
                if work:
                    yield Unchecked(stop, work)

    def _after(self, stop: Stop) -> Frame | None:
        """The first JAX work in what the frames of a stop's stack had yet to run."""
        abandoned = stop.stack[: stop.depth]
        if stop.while_tracing and abandoned and not self._is_expected(stop):
            return abandoned[-1]
        for level, frame in enumerate(abandoned):
            path = self._path_to(frame)
            if not path:
                return frame
            seen = self._seen_under(stop.stack[level + 1 :])
            code = self._function_at(stop.stack[level:], path[0])
            is_last = stop.depth is not None and level == len(abandoned) - 1
            # The call that a caller was making is the frame before it.
            is_waiting = stop.kind == "unfinished-thread"
            has_begun = level > 0 or is_waiting or stop.how in ("exited", "looked")
            has_begun |= self._is_expected(stop)
            begun = path[:1] if has_begun and isinstance(path[0], ast.expr) else ()
            for node, has_run in _remainder(code, path, stop.how if is_last else "ended"):
                if has_run and is_waiting:
                    continue  # It has been round its loop, and the other end has been cut.
                if self._is_other_way and node not in path and _ran(code.at(node), seen):
                    return None  # From here on, it is the way that the first run took.
                # The expression that failed may have been traced in part.
                known = seen - {place_of(frame)} if level == 0 and not has_begun else seen
                if work := self._work.first_in(code.at(node), known, has_run, begun):
                    return work
        return None

    def _within(self, stop: Stop, left: Frame) -> Frame | None:
        """The first JAX work in the statements, or the function, at `left`."""
        source, seen = self._sources[left.path], self._seen_under(())
        if stop.how in ("handed", "decorated"):
            functions = (
                f for f in source.nodes(*Function.__args__) if syntax.lines_of(f).start == left.line
            )
            function = next(functions, None)
            if function is None or _ran(Expression(source, function), seen):
                return None
            parts = syntax.body_of(function)
            if stop.while_tracing:
                return source.frame_of(parts[0])
            if _only_forwards(function):
                return None
        else:
            parts = list(_covered(source.tree, left))
        found = (self._work.first_in(Expression(source, part), seen) for part in parts)
        return next(filter(None, found), None) if parts else left

    def _branches_without_data(self) -> Iterator[Unchecked]:
        """A test for a file sent the run past its JAX work, and none came after."""
        for absence in self._absences:
            if absence.event != len(self._record.events.equations):
                continue
            for level, frame in enumerate(absence.stack):
                path, seen = self._path_to(frame), self._seen_under(absence.stack[level + 1 :])
                source = self._sources[frame.path]
                around = source.enclosing(path[0]) if path else ()
                function = next((n for n in around if isinstance(n, ast.FunctionDef)), source.tree)
                code = Expression(source, function)
                for node in syntax.statements(code.node, into_definitions=False):
                    test = node.iter if isinstance(node, ast.For) else getattr(node, "test", None)
                    if test is None or not _depends_on(code.at(test), absence):
                        continue
                    work = self._work.first_in(code.at(node), seen, begun=[test])
                    if work and not _ran(code.at(node), seen):
                        yield Unchecked(replace(absence, at=code.source.frame_of(test)), work)
                        return

    def _for_missing_data(self, stop: Stop) -> Stop | None:
        """The stop, told anew, if a test for a file that is not there led to it."""
        if stop.at is None or stop.kind not in ("early-exit", "error", "exit"):
            return None
        source, path = self._sources[stop.at.path], self._path_to(stop.at)
        tests = [node.test for node in path if isinstance(node, ast.If | ast.Assert)]
        for absence in reversed(self._absences):
            is_led_to = tests and _depends_on(Expression(source, tests[0]), absence)
            if is_led_to and (stop.how != "ended" or self._is_deliberate(stop)):
                cause = f"it gives up because {absence.cause}"
                loader = at_fault(absence, self._sources, Path(self._record.root))
                return replace(stop, cause=cause, kind=absence.kind, subject=loader)
        return None

    def _is_deliberate(self, stop: Stop) -> bool:
        node = stop.at and syntax_at(self._sources, stop.at)
        path = self._path_to(stop.at) if stop.at else []
        is_asserted = stop.cause.startswith("AssertionError") and any(
            isinstance(outer, ast.Assert) for outer in path
        )
        is_exit = isinstance(node, ast.Call) and last_name(node.func) in ("exit", "_exit", "quit")
        return is_exit or is_asserted or stop.kind == "exit" or isinstance(node, ast.Raise)

    def _is_expected(self, stop: Stop) -> bool:
        """Whether a real run would catch the same error, so that the failing call is no loss."""
        return stop.how == "caught" and stop.kind in ("error", "shape-error", "tracer-misuse")

    def _is_loss(self, stop: Stop) -> bool:
        """Whether a caught error is more than what a real run would meet, and get over."""
        is_last = stop.event == len(self._record.events.equations)
        path = self._path_to(stop.stack[: stop.depth][-1])
        tried = next((node for node in path if isinstance(node, ast.Try)), None)
        if self._is_expected(stop):
            # A tutorial shows an error in this way too, but calls the function at fault itself.
            is_job = is_last or (stop.depth or 0) > 2 or any(isinstance(n, ast.For) for n in path)
            caught = (
                [ast.unparse(h.type) if h.type else "" for h in tried.handlers] if tried else []
            )
            blocks = (node for node in path if isinstance(node, ast.With))
            managers = (item.context_expr for block in blocks for item in block.items)
            calls = (m for m in managers if isinstance(m, ast.Call))
            caught += [
                ast.unparse(a) for c in calls if last_name(c.func) == "suppress" for a in c.args
            ]
            return is_job and not {"", "Exception", "BaseException"}.isdisjoint(caught)
        if stop.kind != "missing-data" or is_last or tried is None:
            return True
        # The handler may supply what the file would have.
        returns = any(
            isinstance(last := handler.body[-1], ast.Return)
            and not isinstance(last.value, ast.Constant | None)
            for handler in tried.handlers
        )
        return not (returns or _stored(tried.body) & _stored(tried.handlers))

    @cached_property
    def _is_idle(self) -> bool:
        """Whether the run at most made arrays and initialised a model."""
        record = self._record
        for event in record.events.equations:
            if any(isinstance(record.calls[call], Initialisation) for call in event.calls):
                continue
            types = (record.types[record.events.types[variable]] for variable in event.inputs)
            reads_array = any(array.size > 1 and not array.may_be_keys for array in types)
            is_own = any(not record.bodies[body].defined_by_jax for body in event.bodies)
            if is_own or (reads_array and event.primitive not in _ONLY_CONVERT):
                return False
        return True

    def _seen_under(self, callers: Sequence[Frame]) -> set[Place]:
        """Where JAX work was traced while these calls were being made."""
        outer = [place_of(frame) for frame in callers]
        return {
            place_of(frame)
            for stack in self._stacks
            if [place_of(frame) for frame in stack[len(stack) - len(outer) :]] == outer
            for frame in stack
        }

    def _function_at(self, stack: Sequence[Frame], node: ast.AST) -> Expression:
        """A node of the innermost frame, with the arguments that its callers passed."""
        code = Expression(self._sources[stack[0].path], node)
        call = syntax_at(self._sources, stack[1]) if len(stack) > 1 else None
        if isinstance(call, ast.Call):
            caller = self._function_at(stack[1:], call)
            callee = self._work.resolver.resolve(caller.at(call.func))
            function = callee and self._work.resolver.enter(callee, caller)
            if function and function.node in code.source.enclosing(node):
                return function.at(node)
        return code

    def _path_to(self, frame: Frame) -> list[ast.AST]:
        """The node at a frame and those around it, within its function."""
        if path := list(outwards(self._sources, frame)):
            return path
        source = self._sources[frame.path]
        statements = (n for n in syntax.statements(source.tree) if isinstance(n, ast.stmt))
        around = [node for node in statements if frame.line in syntax.lines_of(node)]
        if not around:
            return []
        innermost = min(reversed(around), key=lambda node: len(syntax.lines_of(node)))
        return list(outwards(self._sources, source.frame_of(innermost)))


def _traced_stacks(record: Record) -> Iterator[tuple[Frame, ...]]:
    bodies = (record.events, *record.bodies)
    sites = {equation.site for body in bodies for equation in body.equations}
    return (record.sites[site].frames for site in sites)


def _remainder(code: Expression, path: list[ast.AST], how: str) -> Iterator[tuple[ast.AST, bool]]:
    """What a function had yet to run from the first node of `path`, and whether it has run before.

    A handler ends that at its `try`, and a `continue` at its loop.
    """
    position = next((i for i, node in enumerate(path) if isinstance(node, ast.stmt)), len(path) - 1)
    yield path[position], False
    skips_iteration = isinstance(path[position], ast.Continue)
    for node in path[position:]:
        outer = code.source.parents[node]
        blocks = (getattr(outer, name, None) for name in ("body", "orelse", "finalbody"))
        block = next((b for b in blocks if isinstance(b, list) and node in b), [])
        for later in block[block.index(node) + 1 :] if block else ():
            yield later, False
            if isinstance(later, ast.Return):
                return
        if isinstance(outer, ast.Try):
            if block is outer.body:
                yield from ((later, False) for later in outer.orelse)
                if how == "caught" and outer.handlers:
                    jumps = [h.body[-1] for h in outer.handlers if isinstance(h.body[-1], _JUMPS)]
                    if not jumps:
                        return
                    how, skips_iteration = "gave up", not isinstance(jumps[0], ast.Return)
            if block is not outer.finalbody:
                yield from ((later, False) for later in outer.finalbody)
        elif isinstance(outer, ast.With) and how == "caught" and _suppresses(outer):
            return
        elif isinstance(outer, ast.For | ast.While) and block is outer.body:
            if skips_iteration:
                return
            yield outer, True
            yield from ((later, False) for later in outer.orelse)


def _suppresses(block: ast.With) -> bool:
    managers = (getattr(item.context_expr, "func", item.context_expr) for item in block.items)
    return any(last_name(manager) == "suppress" for manager in managers)


def _covered(node: ast.AST, span: Frame) -> Iterator[ast.AST]:
    """The outermost statements or expressions that lie within a span."""
    first, last = (span.line, span.column), (span.end_line, span.end_column or float("inf"))
    for child in syntax.children(node):
        if not isinstance(child, ast.stmt | ast.expr):
            yield from _covered(child, span)
            continue
        start = (child.lineno, child.col_offset)
        end = (child.end_lineno or 0, child.end_col_offset or 0)
        if first <= start and end <= last:
            yield child
        elif start <= last and first <= end:
            yield from _covered(child, span)


def _ran(code: Expression, seen: Iterable[Place]) -> bool:
    """Whether JAX work was traced anywhere within a node."""
    frame = code.source.frame_of(code.node)
    return any(path == frame.path and frame.line <= n <= frame.end_line for path, n, _ in seen)


def _depends_on(code: Expression, absence: Stop, depth: int = 3) -> bool:
    """Whether an expression holds the call that looked for a file, or a result of that call."""
    path, places = str(code.source.path), set(map(place_of, absence.stack))
    for node in ast.walk(code.node):
        if isinstance(node, ast.expr) and not places.isdisjoint(
            [(path, node.end_lineno, node.end_col_offset), (path, node.lineno, 0)]
        ):
            return True
        values = flow.assigned_values(code.source, node) if isinstance(node, ast.Name) else ()
        if depth and any(_depends_on(code.at(value), absence, depth - 1) for value in values):
            return True
    return False


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {ast.unparse(p) for p in parts if isinstance(getattr(p, "ctx", None), ast.Store)}


def _only_forwards(function: Function) -> bool:
    """Whether it only calls what its caller gives it, as `lambda model, x: model(x)` does."""
    nodes = [node for part in syntax.body_of(function) for node in ast.walk(part)]
    parameters = {parameter.arg for parameter in function.args.args}
    callees = {getattr(node.func, "id", None) for node in nodes if isinstance(node, ast.Call)}
    return callees <= parameters and not any(isinstance(node, ast.BinOp) for node in nodes)
