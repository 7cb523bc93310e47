"""Compile project code so that the dry run controls its loops, branches and stated results.

The file's own code keeps its positions, so tracebacks and findings point at the real text.
"""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Sequence
from types import CodeType, SimpleNamespace
from typing import Any

from .. import run_state
from ..observers.callbacks import Callbacks
from ..observers.paths import path_of
from . import removed_names, seeds
from .carrying import Carrying
from .conditions import (
    NO_NAMES,
    Branch,
    Condition,
    LoopNames,
    conditions_of,
    names_set_by,
    with_operands,
)
from .loop import Facts
from .rewriting import RUNTIME, copy_of, placed, runtime_call, statement
from .setbacks import Setbacks
from .syntax import within

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def install_runtime(setbacks: Setbacks) -> None:
    current = run_state.current
    loops, branches, observers = current.loops, current.branches, current.observers
    methods = {
        loops: "over enter_while keep_going leave_while counting reached",
        branches: "begin operand tested derived asserted chosen after",
        Carrying(current.guesses, loops): "callee subscripted left_operand updated",
        setbacks: "caught gave_up",
        removed_names: "frozen",
        observers: "called",
        observers.timing: "minuend subtrahend",
        observers.side_effects: "entered changed",
    }
    runtime = SimpleNamespace(
        **{name: getattr(part, name) for part, names in methods.items() for name in names.split()},
        source=current.sources and current.sources.callee,
        nothing=lambda: iter(()),
        stated=lambda key: functools.partial(run_state.current.returns.replacement, key),
    )
    setattr(builtins, RUNTIME, runtime)
    seeds.fix()


def compile_statements(statements: Sequence[ast.stmt], path: str, flags: int = 0) -> CodeType:
    if sources := run_state.current.sources:
        sources.note_source(path)
    tree = _Instrumenter(path).visit(ast.Module(list(statements), []))
    code: CodeType = compile(tree, path, "exec", flags, dont_inherit=True)
    return code


class _Instrumenter(Callbacks):
    def __init__(self, path: str) -> None:
        current = run_state.current
        super().__init__(path, current.observers.side_effects.functions)
        current.observers.side_effects.files.add(path)
        self._branches = current.branches
        # The definitions, loops and `if` statements around the node, outermost first.
        self._around: list[Any] = []
        # By function, the branches so far that may return from it.
        self._returning: dict[ast.AST, list[int]] = {}

    def _visit_definition(self, node: _Definition) -> ast.AST:
        self._around.append(node)
        is_class = isinstance(node, ast.ClassDef)
        new = self.generic_visit(node) if is_class else self.visit_function(node)
        name = ".".join(outer.name for outer in self._around if isinstance(outer, _Definition))
        if key := run_state.current.returns.key_for(self._path, name):
            # A function may still be jitted, but `dataclass` needs the class itself.
            stated, written = [runtime_call("stated", node, key)], new.decorator_list
            new.decorator_list = stated + written if is_class else written + stated
        self._around.pop()
        return new

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _visit_definition

    def visit_Try(self, node: ast.Try) -> ast.AST:
        new = self.generic_visit(node, but="body")
        self._around.append(node)
        new.body = self.generic_visit(ast.Module(node.body, [])).body
        self._around.pop()
        return new

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        new = self.generic_visit(node, but="ifs")
        new.ifs = []
        for test in node.ifs:
            number = self._add_branch(test, (), ())
            self._branches.branches[number].filters = True
            new.ifs.append(self._test(test, number))
        return new

    def visit_For(self, node: ast.For) -> Any:
        self._around.append(node)
        new = self.generic_visit(node)
        self._around.pop()
        if not self._is_in_generator():
            new.iter = runtime_call("over", node.iter, new.iter, *_facts(node))
            return new
        outer, key = self._around[-1], (self._path, self._innermost(_Definition).name)
        tail = outer.body[outer.body.index(node) + 1 :] if node in outer.body else []
        if not (_yields(node) and _calls(*tail)):
            return new
        run_state.current.loops.tails[key] = Branch(node, self._path, tail, (), None, outer)
        return [new, statement(runtime_call("reached", node.iter, key))]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        if self._is_in_generator():
            return self.visit_If(node)
        loop, *after = self.visit_If(node)
        assert isinstance(loop, ast.While)
        goes_on = runtime_call("keep_going", node.test, node.end_lineno)
        loop.test = placed(ast.BoolOp(ast.And(), [goes_on, loop.test]), node.test)
        enter = statement(runtime_call("enter_while", node.test, *_facts(node)))
        leave = statement(runtime_call("leave_while", node.test, node.end_lineno))
        return [enter, placed(ast.Try([loop], [], [], [leave]), node), *after]

    def visit_If(self, node: ast.If | ast.While) -> list[ast.stmt]:
        number = self._add_branch(node, node.body, node.orelse)
        if any(isinstance(part, ast.Return) for part in (*node.body, *node.orelse)):
            self._returning.setdefault(self._innermost(_Definition), []).append(number)
        self._around.append(node)
        new = self.generic_visit(node, but="test")
        new.test = self._test(node.test, number)
        self._around.pop()
        for block, copy in ((node.body, new.body), (node.orelse, new.orelse)):
            if isinstance(node, ast.If) and block and _gives_up(block[-1]):
                copy.insert(-1, statement(runtime_call("gave_up", block[-1])))
        return [new, statement(runtime_call("after", node.test, number))]

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        new = self.generic_visit(node)
        new.body.insert(0, statement(runtime_call("caught", node.body[0])))
        return new

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        number = self._add_branch(node, [node.body], [node.orelse])
        new = self.generic_visit(node, but="test")
        new.test = self._test(node.test, number)
        return runtime_call("chosen", node, (number,), new)

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        *before, new = self.visit_statement(node)
        function = self._innermost(_Definition)
        # A guard clause decides on the returns that follow it, as well as on its own.
        if new.value and self._returning.get(function):
            new.value = runtime_call(
                "chosen", node.value, tuple(self._returning[function]), new.value
            )
        return [*before, new]

    def visit_Assert(self, node: ast.Assert) -> Any:
        if self._handler_for("AssertionError"):  # Then it is a branch, and no check.
            failure = placed(ast.Raise(placed(ast.Name("AssertionError", ast.Load()), node)), node)
            test = placed(ast.UnaryOp(ast.Not(), node.test), node.test)
            return self.visit_If(placed(ast.If(test, [failure], []), node))
        new = self.generic_visit(node)
        new.test = runtime_call("asserted", node.test, runtime_call("begin", node.test), new.test)
        return new

    def visit_Match(self, node: ast.Match) -> ast.AST:
        new = self.generic_visit(node, but="subject")
        patterns = (p for case in node.cases for p in ast.walk(case.pattern))
        values = (p.value for p in patterns if isinstance(p, ast.MatchValue))
        cases = tuple(value.value for value in values if isinstance(value, ast.Constant))
        new.subject = self._sampled(Condition(node.subject, self._path, cases=cases))
        return new

    def visit_Expr(self, node: ast.Expr) -> list[ast.stmt]:
        value = node.value
        if not isinstance(value, ast.BoolOp):
            return self.visit_statement(node)
        # `due and evaluate()` is an `if`.
        *tests, last = value.values
        test: ast.expr = placed(ast.BoolOp(value.op, tests), value) if tests[1:] else tests[0]
        if isinstance(value.op, ast.Or):
            test = placed(ast.UnaryOp(ast.Not(), test), test)
        return self.visit_If(placed(ast.If(test, [statement(last)], []), node))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        new = copy_of(node)
        new.values = [self._flag(value) for value in node.values]
        return runtime_call("derived", node, runtime_call("begin", node), new)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        new = self.generic_visit(node)
        if not isinstance(node.op, ast.Not):
            return new
        return runtime_call("derived", node, runtime_call("begin", node), new)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if any(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            return self.generic_visit(node)
        return self._sampled(Condition(node, self._path))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        if isinstance(node.op, ast.FloorDiv):
            return self._sampled(Condition(node, self._path))
        return self._with_arithmetic_watched(node, self.generic_visit(node))

    def _with_arithmetic_watched(self, node: ast.AST, new: Any) -> Any:
        if not isinstance(node, ast.BinOp):
            return new
        new = self.with_clocks(node, new)
        is_plain = isinstance(node.right, ast.Constant) or (
            isinstance(node.left, ast.Constant) and type(node.left.value) is not float
        )
        if not (is_plain or isinstance(node.op, ast.MatMult)):
            new.left = runtime_call("left_operand", node.left, new.left, *_ahead(node.right))
        return new

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        value, path = node.value, path_of(node.targets[0])
        statements = self.visit_statement(node)
        if _is_remainder(value):
            statements[0].value = self._sampled(Condition(value, self._path))
        elif isinstance(value, ast.BinOp) and path and path_of(value.left) == path:
            return self._counted(node.targets[0], value.op, statements)
        return statements

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        statements = self.visit_statement(node)
        if isinstance(node.target, ast.Name) and not isinstance(node.value, ast.Constant):
            now = placed(ast.Name(node.target.id, ast.Load()), node.target)
            receptive = runtime_call("updated", node.target, now, *_ahead(node.value))
            statements.insert(0, placed(ast.Assign([node.target], receptive), node))
        return self._counted(node.target, node.op, statements)

    def visit_Call(self, node: ast.Call) -> Any:
        new = super().visit_Call(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "unfreeze":
            new.func.value = runtime_call("frozen", node.func, new.func.value)
        is_next = getattr(node.func, "id", None) == "next" and len(node.args) == 1
        if is_next and (handler := self._handler_for("StopIteration")):
            # An iterator that runs out is a branch to the handler.
            branch = self._branches.branches[self._add_branch(node, handler.body, ())]
            flag = placed(ast.Name("False", ast.Load()), node)
            self._branches.conditions.append(
                Condition(flag, self._path, branch, is_exhaustion=True)
            )
            number, begun = len(self._branches.conditions) - 1, runtime_call("begin", node)
            is_over = runtime_call("tested", node, number, begun, False)
            new.args = [
                placed(ast.IfExp(is_over, runtime_call("nothing", node), new.args[0]), node)
            ]
        # Python places the call of a method on a later line at the method's name.
        if node.func.lineno == node.func.end_lineno:
            new.func = runtime_call(
                "callee", node.func, new.func, _calls(*node.args, *node.keywords)
            )
            if run_state.current.sources:
                name = ast.unparse(node.func).rpartition(")")[2]
                new.func = runtime_call("source", node.func, new.func, name, ast.unparse(node))
        return new

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        is_ring = isinstance(node.ctx, ast.Store) and _is_remainder(node.slice)
        new = self.generic_visit(node, but="slice" if is_ring else "")
        if is_ring:  # From where it wraps round, it lets go of what it held.
            new.slice = self._sampled(Condition(node.slice, self._path))
        if not isinstance(getattr(node.slice, "value", None), str):
            may_read, *index = _ahead(node.slice)
            may_read |= isinstance(node.ctx, ast.Store)
            new.value = runtime_call("subscripted", node.value, new.value, may_read, *index)
        return new

    def _handler_for(self, exception: str) -> ast.ExceptHandler | None:
        around = self._innermost(ast.Try | _Definition)
        handlers = around.handlers if isinstance(around, ast.Try) else ()
        return next((h for h in handlers if getattr(h.type, "id", None) == exception), None)

    def _add_branch(self, node: ast.AST, body: Sequence[Any], orelse: Sequence[Any]) -> int:
        loop = self._innermost(ast.For | ast.While | _Definition)
        block, loop = loop, None if isinstance(loop, _Definition) else loop
        if isinstance(node, ast.While):
            orelse, block = (), node
        is_never_cut = bool(loop or node is block) and self._is_in_generator()
        branch = Branch(node, self._path, body, orelse, loop, block, is_never_cut)
        branch.is_in_try = isinstance(self._innermost(ast.Try | _Definition), ast.Try)
        self._branches.branches.append(branch)
        return len(self._branches.branches) - 1

    def _test(self, test: ast.expr, number: int) -> ast.expr:
        branch = self._branches.branches[number]
        parts = {
            part: self._sampled(Condition(part, self._path, branch, enters, settles))
            for part, enters, settles in conditions_of(test)
        }

        def rebuilt(node: Any) -> Any:
            if node in parts:
                return parts[node]
            new = copy_of(node)
            if isinstance(node, ast.BoolOp):
                new.values = list(map(rebuilt, node.values))
            else:
                new.operand = rebuilt(node.operand)
            return new

        return rebuilt(test)  # type: ignore[no-any-return]

    def _flag(self, node: ast.expr) -> Any:
        """As in `done = terminated or truncated`."""
        is_given = isinstance(node, ast.Name) and node.id in self._loop_names().unpacked
        return self._sampled(Condition(node, self._path)) if is_given else self.visit(node)

    def _sampled(self, condition: Condition) -> ast.expr:
        node = condition.node
        if isinstance(node, ast.Constant):
            return node
        condition.names = self._loop_names()
        self._branches.conditions.append(condition)
        number = len(self._branches.conditions) - 1
        value = with_operands(
            node,
            lambda operand: runtime_call("operand", operand, self.visit(operand)),
            self._with_arithmetic_watched,
        )
        return runtime_call("tested", node, number, runtime_call("begin", node), value)

    def _counted(self, target: ast.expr, op: ast.operator, statements: list[Any]) -> list[Any]:
        is_exact = not any(
            isinstance(part, ast.Subscript) and not isinstance(part.slice, ast.Constant)
            for part in ast.walk(target)
        )
        if isinstance(op, ast.Add | ast.Sub) and is_exact and (path := path_of(target)):
            statements.insert(0, statement(runtime_call("counting", target, path)))
        return statements

    def _innermost(self, kinds: Any) -> Any:
        return next((node for node in reversed(self._around) if isinstance(node, kinds)), None)

    def _is_in_generator(self) -> bool:
        """A generator's consumer decides when it stops, and may need every item."""
        function = self._innermost(_Definition)
        return function is not None and _yields(function)

    def _loop_names(self) -> LoopNames:
        loop = self._innermost(ast.For | ast.While | _Definition)
        return names_set_by(loop) if isinstance(loop, ast.For | ast.While) else NO_NAMES


def _is_remainder(node: ast.expr) -> bool:
    is_modulo = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)
    return is_modulo and not isinstance(getattr(node, "left", None), ast.Constant)


def _gives_up(node: ast.stmt) -> bool:
    if isinstance(node, ast.Return):
        return node.value is None or isinstance(node.value, ast.Constant | ast.UnaryOp)
    return isinstance(node, ast.Continue)


def _ahead(node: ast.expr) -> tuple[Any, ...]:
    """Whether an operand that is yet to be evaluated makes a call, and it, if it is only a name."""
    return (False, node) if isinstance(node, ast.Name | ast.Constant) else (_calls(node),)


def _calls(*nodes: ast.AST) -> bool:
    return any(type(node) is ast.Call or _calls(*ast.iter_child_nodes(node)) for node in nodes)


@functools.cache
def _yields(function: ast.AST) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in within(function))


def _facts(loop: ast.For | ast.While) -> Facts:
    nodes = list(within(loop))
    inner_loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
    in_inner_loops = {node for inner in inner_loops for node in within(inner)}
    exits_early = any(
        isinstance(node, ast.Return)
        or (isinstance(node, ast.Break | ast.Continue) and node not in in_inner_loops)
        for node in nodes
    )
    stores = any(
        (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.AugAssign) and isinstance(node.value, ast.List | ast.Tuple))
        or (isinstance(node, ast.Name) and node.id == "setattr")
        for node in nodes
    )
    lists = {
        ast.unparse(node.value)
        for node in nodes
        if isinstance(node, ast.Attribute)
        and node.attr in ("append", "extend")
        and not any(isinstance(part, ast.Call) for part in ast.walk(node.value))
    }
    return Facts(loop.end_lineno or 0, exits_early, stores, tuple(sorted(lists)))
