"""Prove that all the code which a function can reach only computes."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from jaxlint.edits import state
from jaxlint.edits.proofs import known, library_calls
from jaxlint.edits.proofs.inference import Inference, holds_a_collection, is_handed_on
from jaxlint.edits.proofs.program import Program, is_in_constructor
from jaxlint.edits.proofs.values import (
    COMPUTED,
    FROM_JAX,
    PYTHON,
    UNKNOWN,
    Arguments,
    Data,
    Defined,
    Instance,
    Library,
    Made,
    Value,
    Values,
)
from jaxlint.source import flow, scopes, syntax
from jaxlint.source.file import Function, SourceFile, last_name

_PLAIN_STATEMENTS = (
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return, ast.Pass, ast.FunctionDef),
    *(ast.If, ast.For, ast.While, ast.Break, ast.Continue, ast.Assert, ast.Raise),
)
_OPERATORS = {
    ast.Add: "add",
    ast.Div: "truediv",
    ast.MatMult: "matmul",
    ast.Mult: "mul",
    ast.Pow: "pow",
    ast.Sub: "sub",
    ast.USub: "neg",
}
# With a reference about, even `x[...]` is an effect.
_REFERENCES = ("new_ref", "jax.ref", "array_ref", "mutable_array")


def doubt_about_function(program: Program, function: ast.AST, *instances: ast.expr) -> str | None:
    """For a checkpoint round a function that is traced already.

    If it is a class, `instances` are the calls that make its objects.
    """

    def start(proof: Proof) -> None:
        for node in instances or [function]:
            proof.check_function(function, proof.inference.of(program.source, node))

    # Without jit, a loop's body is given values, and a checkpoint would take them away.
    return Proof(program, function, becomes_traced=program.mentions("disable_jit")).doubt(start)


def doubt_about_part(program: Program, function: ast.AST, part: ast.expr) -> str | None:
    """For moving a checkpoint from a function to one of its expressions."""

    def start(proof: Proof) -> None:
        source = program.source
        proof.check_function(function, proof.inference.of(source, function))
        around = scopes.function_around(source, part)
        callees = proof.inference.calls[function]
        if not any(getattr(callee, "node", None) is around for callee, _ in callees):
            proof.refuse(source, part, "is in a function that others may call")
        if not proof.inference.of(source, part) <= FROM_JAX:
            proof.refuse(source, part, "may give Python values, which would become arrays")

    return Proof(program, function, becomes_traced=False).doubt(start)


def doubt_about_jit(program: Program, call: ast.Call) -> str | None:
    """For a jit round what `call` calls, which so far ran eagerly."""

    def start(proof: Proof) -> None:
        proof.inference.of(program.source, call)
        proof.check_calls(program.source, call)

    return Proof(program, call, becomes_traced=True).doubt(start)


def values_of(program: Program, node: ast.expr) -> Values:
    inference = Inference(program, node)
    try:
        return inference.settle(lambda: inference.of(program.source, node))
    except RecursionError:
        return UNKNOWN


def is_library(program: Program, node: ast.expr) -> bool:
    """Whether a name surely is what the file imports under it, and is not shadowed or patched."""
    name = program.source.qualified_name(node)
    return name is not None and values_of(program, node) == {Library(name)}


class Proof:
    """With `becomes_traced`, the code must also never need the value of an array."""

    def __init__(self, program: Program, edited: ast.AST, *, becomes_traced: bool) -> None:
        self.inference = Inference(program, edited)
        self._program, self._becomes_traced = program, becomes_traced
        self._trace_is_kept = not _is_new_each_time(program.source, edited)
        self._reached: set[ast.AST] = set()
        self._doubts: list[str] = []

    def doubt(self, start: Callable[[Proof], None]) -> str | None:
        def check_all() -> None:
            self._reached.clear()
            self._doubts.clear()
            start(self)

        if self._program.mentions(*_REFERENCES):
            return "the program has mutable references"
        try:
            self.inference.settle(check_all)
        except RecursionError:
            return "the code is nested too deeply to follow"
        return self._doubts[0] if self._doubts else None

    def refuse(self, source: SourceFile, node: ast.AST, problem: str) -> None:
        code = ast.unparse(node).partition("\n")[0]
        code = code if len(code) <= 40 else code[:37] + "..."
        place = source.locate(source.frame_of(node)).without_column
        self._doubts.append(f"`{code}` at {place} {problem}")

    def _check_code(self, source: SourceFile, code: Function) -> None:
        if code in self._reached:
            return
        self._reached.add(code)
        for part in syntax.body_of(code):
            for node in _nodes_that_run(part):
                self._check(source, node, code)

    def check_function(self, site: ast.AST, functions: Values) -> None:
        self.inference.call(functions, Arguments(rest=COMPUTED), site)
        self.check_calls(self._program.source, site)

    def check_calls(self, source: SourceFile, site: ast.AST) -> None:
        shown = site.func if isinstance(site, ast.Call) else site
        # The order of a set differs between runs, and the first doubt must not.
        for callee, arguments in sorted(self.inference.calls[site], key=lambda c: _order(c[0])):
            if isinstance(callee, Defined) and isinstance(callee.node, Function):
                self._check_code(callee.source, callee.node)
            elif isinstance(callee, Data) or not self._is_pure(source, callee, arguments, site):
                self.refuse(source, shown, "is not known to be pure")
            elif isinstance(callee, Library | Made):
                self._need(source, site, library_calls.values_needed(callee, arguments))

    def _is_pure(
        self, source: SourceFile, callee: Value, arguments: Arguments, site: ast.AST
    ) -> bool:
        if not isinstance(callee, Library):
            return True
        if not callee.name.startswith("method."):
            return library_calls.is_pure(callee.name) and "out" not in arguments.keywords
        name = callee.name.removeprefix("method.")
        match site:
            case ast.Call(func=ast.Attribute() as method) if _is_update(method):
                return name in known.UPDATES
            case ast.Call(func=ast.Attribute(value=receiver, attr="append" | "extend")):
                return _is_own_collection(source, receiver)
        # `get` with no key takes from a queue.
        has_key = name != "get" or len(arguments.positional) > 1
        return library_calls.is_pure(callee.name) and has_key and "out" not in arguments.keywords

    def _check(self, source: SourceFile, node: ast.AST, code: ast.AST) -> None:
        def of(part: ast.AST) -> Values:
            return self.inference.of(source, part)

        match node:
            case ast.stmt() if not isinstance(node, _PLAIN_STATEMENTS):
                self.refuse(source, node, "is not known to be pure")
            case ast.Yield() | ast.YieldFrom() | ast.Await() | ast.NamedExpr():
                self.refuse(source, node, "is not known to be pure")
            case ast.Attribute(ctx=ast.Store()) if not is_in_constructor(source, node):
                self.refuse(source, node, "changes Python state")
            case ast.Subscript(ctx=ast.Store()) if not _is_own_collection(source, node.value):
                self.refuse(source, node, "changes Python state")
            case ast.AugAssign():
                if not of(node.target) <= FROM_JAX | PYTHON:
                    self.refuse(source, node, "may change an object in place")
            case ast.FunctionDef():
                of(node)
                for decorator in node.decorator_list:
                    self.check_calls(source, decorator)
            case ast.Call():
                of(node)
                self.check_calls(source, node)
                if not self.inference.calls[node] and of(node.func) != {Library("builtins.super")}:
                    self.refuse(source, node.func, "is not known to be pure")
            case ast.Attribute(ctx=ast.Load()):
                self.inference.attribute(of(node.value), node.attr, node)
                self.check_calls(source, node)
                if not _is_update(node):
                    self._check_methods(of(node.value), node.attr)
            case ast.Subscript():
                self._check_methods(of(node.value), "__getitem__")
                self._need(source, node, of(node.slice))
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if not isinstance(op, ast.Not):
                name = _OPERATORS.get(type(op), type(op).__name__.lower().removeprefix("bit"))
                for operand in syntax.children(node):
                    self._check_methods(of(operand), f"__{name}__", f"__r{name}__")
        if self._trace_is_kept and _may_change(self._program, source, node, code):
            self.refuse(source, node, "may change after the code is traced")
        for tested in _tested_by(node):
            self._need(source, tested, of(tested))

    def _check_methods(self, receivers: Values, *names: str) -> None:
        """An operator or attribute may run a method of any class, if its object is not known."""
        is_operator = names[0].startswith("__")
        if receivers & (UNKNOWN | COMPUTED) or (
            is_operator and any(isinstance(receiver, Instance) for receiver in receivers)
        ):
            for owner, method in (found for name in names for found in self._program.methods(name)):
                self._check_code(owner, method)

    def _need(self, source: SourceFile, node: ast.AST, values: Values) -> None:
        if self._becomes_traced and values & FROM_JAX:
            self.refuse(source, node, "may need the value of an array, which a tracer lacks")


def _nodes_that_run(node: ast.AST) -> Iterator[ast.AST]:
    """Without annotations, or the bodies of functions, which are checked if they are called."""
    yield node
    if isinstance(node, Function):
        parts = [*node.args.defaults, *node.args.kw_defaults, *getattr(node, "decorator_list", ())]
    else:
        parts = [p for p in syntax.children(node) if p is not getattr(node, "annotation", None)]
    for part in filter(None, parts):
        yield from _nodes_that_run(part)


def _tested_by(node: ast.AST) -> list[ast.expr]:
    """The parts of a node whose values Python itself looks at."""
    match node:
        case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
            return [node.test]
        case ast.comprehension():
            return node.ifs
        case ast.BoolOp():
            return node.values[:-1]
        case ast.UnaryOp(op=ast.Not()):
            return [node.operand]
        case ast.FormattedValue():
            return [node.value]
        case ast.Dict():
            return [key for key in node.keys if key]
        case ast.Set() | ast.SetComp() | ast.DictComp():
            return [node]
        case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant()]):
            return []
        case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()] | [_, _, *_]):
            return [node.left, *node.comparators]
    return []


def _is_update(method: ast.Attribute) -> bool:
    """Whether it is a method of `x.at[i]`."""
    return isinstance(method.value, ast.Subscript) and last_name(method.value.value) == "at"


def _is_own_collection(source: SourceFile, node: ast.expr) -> bool:
    """Whether this is a list or dictionary that the function itself has made."""
    function = scopes.function_around(source, node)
    if not isinstance(node, ast.Name) or scopes.scope_of(source, node) is not function:
        return False
    values = flow.values_beside_bindings(source, node.id, node)
    return all(isinstance(value, ast.List | ast.Dict | ast.ListComp) for value in values)


def _is_new_each_time(source: SourceFile, function: ast.AST) -> bool:
    """Whether a function is made for this one use, so that no earlier trace of it can exist."""
    if not isinstance(function, ast.Name):
        return isinstance(function, ast.Lambda)
    around = scopes.function_around(source, function)
    return around is not None and all(
        isinstance(definition, ast.FunctionDef)
        and scopes.function_around(source, definition) is around
        and source.loops_around(definition) == source.loops_around(function)
        and scopes.uses(source, function.id, function) == [function]
        for definition in scopes.bindings_of(source, function) or [function]
    )


def _may_change(program: Program, source: SourceFile, node: ast.AST, code: ast.AST) -> bool:
    """JAX keeps a function's trace, and with it the values of all that the function read."""
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        is_imported = source.qualified_name(node) is not None
        return node.attr in (
            program.changing_globals if is_imported else program.changing_attributes
        )
    if not isinstance(node, ast.Name):
        return False
    scope, around = scopes.scope_of(source, node), [code, *source.enclosing(code)]
    if scope not in around[1:]:
        return False
    original = source.aliases.get(node.id, node.id).rpartition(".")[2]
    if scope is source.tree and original in program.changing_globals:
        return True
    closure = next(n for n in reversed(around[: around.index(scope)]) if isinstance(n, Function))
    has_other_names = holds_a_collection(source, node.id, node) and any(
        is_handed_on(source, use) for use in scopes.uses(source, node.id, node)
    )
    return has_other_names or not state.is_settled(source, node, closure)


def _order(value: Value) -> tuple[str, str, tuple[int, int]]:
    name = getattr(value, "name", "") or getattr(value, "maker", "")
    return type(value).__name__, name, scopes.start_of(getattr(value, "node", ast.Pass()))
