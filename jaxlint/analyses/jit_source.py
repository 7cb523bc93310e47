"""What the source alone says of jitted functions: which arguments are traced, and what must run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.analyses.call_paths import CallPaths
from jaxlint.analyses.uses import catches_errors, uses_name
from jaxlint.source import flow, scopes
from jaxlint.source.callables import Callee, Wrapper
from jaxlint.source.file import Function, SourceFile, last_name
from jaxlint.source.syntax import Comprehension, body_of, children

_STRAIGHT = (ast.expr, ast.keyword, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return)
_PLAIN_OPTIONS = frozenset(
    "donate_argnames donate_argnums in_shardings inline keep_unused out_shardings".split()
)
# The functions of `jax.numpy` that give Python values.
_ABOUT_TYPES = frozenset(
    "broadcast_shapes can_cast dtype einsum_path finfo iinfo iscomplexobj isdtype isrealobj "
    "isscalar issubdtype iterable ndim promote_types result_type shape size".split()
)


class Jitted(NamedTuple):
    source: SourceFile
    function: Function
    # The parameters that hold tracers at every call.
    traced: frozenset[str]

    def holds_tracer(self, node: ast.AST, depth: int = 6) -> bool:
        """Whether an expression is surely a tracer, or a container of them."""
        if isinstance(node, ast.Name):
            if scopes.scope_of(self.source, node) is not self.function or not depth:
                return False
            values = flow.assigned_values(self.source, node)
            is_parameter = node.id in flow.parameter_names(self.function)
            if (is_parameter and node.id not in self.traced) or self._is_rebound(node.id):
                return False
            return (is_parameter or bool(values)) and all(
                self.holds_tracer(value, depth - 1) for value in values
            )
        if isinstance(node, ast.Call):
            module, _, name = (self.source.qualified_name(node.func) or "").rpartition(".")
            is_numpy = module in ("jax.numpy", "jax.numpy.linalg") and name not in _ABOUT_TYPES
            is_method = name == "" and last_name(node.func) in "all any max mean min sum".split()
            operands = node.args if is_numpy else children(node.func) if is_method else []
            return any(self.holds_tracer(operand, depth) for operand in operands)
        if isinstance(node, ast.Compare):
            is_order = all(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops)
            is_number = type(getattr(node.comparators[0], "value", None)) in (int, float)
            if not (is_order or (is_number and isinstance(node.ops[0], ast.Eq | ast.NotEq))):
                return False
        elif isinstance(node, ast.Subscript):
            return self.holds_tracer(node.value, depth)
        elif not isinstance(node, ast.BinOp | ast.UnaryOp) or isinstance(
            node.op, ast.Not | ast.Mod
        ):
            return False
        return any(self.holds_tracer(child, depth) for child in children(node))

    def sure_to_run(self) -> Iterator[ast.AST]:
        """The nodes that every trace evaluates, in the order of the text."""

        def visit(node: ast.AST) -> Iterator[ast.AST]:
            yield node
            parts = children(node)
            if isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert):
                parts = [node.test]
            elif isinstance(node, ast.BoolOp):
                parts = parts[:1]
            elif not isinstance(node, _STRAIGHT) or isinstance(node, ast.Lambda | Comprehension):
                parts = []
            for part in parts:
                yield from visit(part)

        for statement in body_of(self.function):
            yield from visit(statement)
            if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
                return

    def _is_rebound(self, name: str) -> bool:
        """By a loop, a `with` or the like, whose values `flow` does not follow."""
        assigned = {each.target for each in scopes.assignments(self.function, name)}
        others = (node for node in scopes.bindings(self.function)[name] if node not in assigned)
        return any(
            not isinstance(node, ast.arg) and not isinstance(getattr(node, "ctx", None), ast.Del)
            for node in others
        )


def jitted_functions(paths: CallPaths) -> Iterator[Jitted]:
    """Outside tests and demonstrations of errors, where a mistake may be meant."""
    for callee in paths.transformed:
        definition = callee.definition
        if definition and isinstance(definition.node, Function) and callee.kinds[0] == "jit":
            source, function = definition.source, definition.node
            is_understood = "unknown" not in callee.kinds and not _may_disable_jit(source)
            if is_understood and not may_fail_on_purpose(source):
                yield Jitted(source, function, _traced_parameters(callee, function))


def _may_disable_jit(source: SourceFile) -> bool:
    settings = source.nodes(ast.Constant) if "disable_jit" in source.text else ()
    return uses_name(source, "jax.disable_jit") or any(
        setting.value == "jax_disable_jit" for setting in settings
    )


def may_fail_on_purpose(source: SourceFile) -> bool:
    cells = source.notebook.cells if source.notebook else ()
    expects_errors = uses_name(source, "jax.errors") or any(cell.expects_error for cell in cells)
    return expects_errors or source.is_test


def is_guarded(source: SourceFile, node: ast.AST) -> bool:
    """Whether something is ready for this to raise an exception."""
    outers = source.enclosing(node)
    return any(getattr(n, "handlers", None) or catches_errors(source, n) for n in outers)


def _traced_parameters(callee: Callee, function: Function) -> frozenset[str]:
    # Anything further in may bind or reorder the arguments.
    names = flow.positional_names(function)
    inner = [_spelling(wrapper) for wrapper in callee.wrappers[1:]]
    static = _static_arguments(callee.wrappers[0])
    if static is None or names[:1] in (["self"], ["cls"]) or set(inner) - {"jax.vmap", "jax.grad"}:
        return frozenset()
    optional = flow.defaults(function)
    return frozenset(
        name
        for position, name in enumerate(names)
        if static.isdisjoint((name, position, position - len(names))) and name not in optional
    )


def _spelling(wrapper: Wrapper) -> str | None:
    source, node = wrapper.at.source, wrapper.at.node
    while isinstance(node, ast.Call):
        node = source.applied_by(node)
    return source.qualified_name(node)


def _static_arguments(jit: Wrapper) -> set[object] | None:
    """Names and positions. None if they are not spelled out, or it is a framework's jit."""
    node, found = jit.at.node, set[object]()
    while isinstance(node, ast.Call):
        if len(node.args) > 1:
            return None
        for keyword in (k for k in node.keywords if k.arg not in _PLAIN_OPTIONS):
            try:
                value = ast.literal_eval(keyword.value)
                found.update(value if isinstance(value, tuple | list | set) else [value])
            except (ValueError, TypeError):
                return None
        node = node.func
    return found if _spelling(jit) == "jax.jit" else None
