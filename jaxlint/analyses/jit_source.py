"""What the source alone says of jitted functions: which arguments are traced, and what must run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.analyses.call_paths import CallPaths
from jaxlint.source import flow
from jaxlint.source.callables import Callee, Wrapper
from jaxlint.source.file import Function, SourceFile, last_name
from jaxlint.source.syntax import Comprehension, children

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
            if flow.binding_scope(self.source, node) is not self.function or not depth:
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

        body = self.function.body
        for statement in body if isinstance(body, list) else [body]:
            yield from visit(statement)
            if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
                return

    def _is_rebound(self, name: str) -> bool:
        """By a loop, a `with` or the like, which `flow` does not follow."""
        binders = (ast.For, ast.comprehension, ast.NamedExpr, ast.withitem)
        nodes = (node for node in ast.walk(self.function) if isinstance(node, binders))
        targets = (getattr(n, "target", None) or getattr(n, "optional_vars", None) for n in nodes)
        return any(last_name(n) == name for t in targets if t for n in ast.walk(t))


def jitted_functions(paths: CallPaths) -> Iterator[Jitted]:
    """Outside tests and demonstrations of errors, where a mistake may be meant."""
    for callee in paths.transformed:
        definition = callee.definition
        if definition and isinstance(definition.node, Function) and callee.kinds[0] == "jit":
            source, function = definition.source, definition.node
            is_understood = "unknown" not in callee.kinds and "disable_jit" not in source.text
            if is_understood and not may_fail_on_purpose(source):
                yield Jitted(source, function, _traced_parameters(callee, function))


def may_fail_on_purpose(source: SourceFile) -> bool:
    cells = source.notebook.cells if source.notebook else ()
    expects_errors = "jax.errors" in source.text or any(cell.expects_error for cell in cells)
    return expects_errors or source.is_test


def is_guarded(source: SourceFile, node: ast.AST) -> bool:
    """Whether something is ready for this to raise an exception."""
    for outer in source.enclosing(node):
        items = outer.items if isinstance(outer, ast.With) else ()
        managers = "".join(ast.unparse(item.context_expr).lower() for item in items)
        if getattr(outer, "handlers", None) or "raises" in managers or "suppress" in managers:
            return True
    return False


def _traced_parameters(callee: Callee, function: Function) -> frozenset[str]:
    # Anything further in may bind or reorder the arguments.
    names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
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
    node, name_of = wrapper.at.node, wrapper.at.source.qualified_name
    while isinstance(node, ast.Call):
        is_partial = name_of(node.func) == "functools.partial" and node.args
        node = node.args[0] if is_partial else node.func
    return name_of(node)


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
