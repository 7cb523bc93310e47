"""What a called expression is: a project function or not, under which of JAX's transformations.

Anything that the source leaves open resolves to None.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlint.shared import libraries
from jaxlint.source import flow, scopes, syntax
from jaxlint.source.file import Function, SourceFile, is_on_self, last_name
from jaxlint.source.imports import find_module, split_member
from jaxlint.source.sources import Sources

DEEPEST = 24


@dataclass(frozen=True, eq=False)
class Expression:
    """An expression, with what is known of the arguments of the functions around it."""

    source: SourceFile
    node: ast.AST
    arguments: Mapping[tuple[ast.AST, str], Expression] = field(default_factory=dict)

    def at(self, node: ast.AST) -> Expression:
        return Expression(self.source, node, self.arguments)


@dataclass(frozen=True, eq=False)
class Wrapper:
    """A key of `libraries.TRANSFORMATIONS`, and the call or decorator that applies it."""

    kind: str
    at: Expression


@dataclass(frozen=True, eq=False)
class Callee:
    """A function, class or module of the project. `definition` is None for anyone else's."""

    definition: Expression | None
    # Outermost first.
    wrappers: tuple[Wrapper, ...] = ()
    is_instance: bool = False

    @property
    def kinds(self) -> list[str]:
        return [wrapper.kind for wrapper in self.wrappers if wrapper.kind != "plain"]


class Resolver:
    def __init__(self, sources: Sources, root: Path) -> None:
        self.sources, self.root = sources, root
        self._imports: dict[tuple[Path, str], Expression | None] = {}

    def resolve(self, expression: Expression, depth: int = DEEPEST) -> Callee | None:
        node = expression.node
        if depth == 0:
            return None
        if isinstance(node, ast.Lambda | ast.ClassDef | ast.Module):
            return Callee(expression)
        if isinstance(node, ast.FunctionDef):
            decorators = [expression.at(decorator) for decorator in node.decorator_list]
            return Callee(expression, tuple(Wrapper(self.kind_of(d), d) for d in decorators))
        if isinstance(node, ast.Call):
            return self._result(expression, node, depth - 1)
        if isinstance(node, ast.Attribute):
            return self._attribute(expression, node, depth - 1)
        if isinstance(node, ast.Name):
            value = self.value_of(expression, node)
            return self.resolve(value, depth - 1) if value else None
        return None

    def applications(self, source: SourceFile, *kinds: str) -> list[ast.Call]:
        """The calls that apply a transformation of one of these kinds."""
        names = {name for kind in kinds for name in libraries.TRANSFORMATIONS[kind]}
        for assignment in source.nodes(ast.Assign):  # Such as `compile = jax.jit`.
            if getattr(assignment.value, "attr", None) in names:
                names.update(filter(None, map(last_name, assignment.targets)))
        likely = source.calls_of(*sorted(names))
        # `partial(jax.jit, ...)(f)` and `jax.jit(static_argnums=0)(f)`.
        likely += filter(None, map(source.call_of, (*likely, *source.calls_of("partial"))))
        return [call for call in likely if self.kind_of(Expression(source, call.func)) in kinds]

    def kind_of(self, transformation: Expression) -> str:
        """For `jax.jit`, `jax.jit(static_argnums=0)` and `partial(jax.jit, ...)` alike."""
        source, node = transformation.source, transformation.node
        if isinstance(node, ast.Call):
            node = source.applied_by(node)
        if isinstance(node, ast.Name) and node.id not in source.aliases:
            value = self.value_of(transformation, node)  # Such as `remat = jax.checkpoint`.
            node = value.node if value and isinstance(value.node, ast.Attribute) else node
        name = source.qualified_name(node) or getattr(node, "id", "")
        return libraries.transformation_kind(name)

    def value_of(self, expression: Expression, name: ast.Name) -> Expression | None:
        """The one expression or definition that a name stands for."""
        source = expression.source
        scope = scopes.scope_of(source, name)
        if scope is None:
            return None
        found: Sequence[ast.AST] = flow.assigned_values(source, name)
        if not found and name.id in flow.parameter_names(scope):
            return expression.arguments.get((scope, name.id))
        if found := found or flow.definitions(scope, name.id):
            return expression.at(found[0]) if len(found) == 1 else None
        for alias in reversed(scopes.bindings(scope)[name.id]):
            if isinstance(alias, ast.alias):
                return self._imported(source, syntax.imported(source.parents[alias], alias).meaning)
        return None

    def module(self, importer: SourceFile, name: str) -> SourceFile | None:
        """The project's file for a dotted name."""
        if not name or libraries.is_of_jax(name):
            return None
        path = find_module(self.sources, importer, name, self.root)
        return self.sources[path] if path else None

    def enter(self, callee: Callee, call: Expression | None) -> Expression | None:
        """The callee's function, knowing what `call` passes to it."""
        function = callee.definition
        if function and isinstance(function.node, ast.ClassDef):
            name = "__call__" if callee.is_instance else "__init__"
            method = self._member(function, name)
            is_plain = method and not getattr(method.node, "decorator_list", None)
            function = method if is_plain and not function.node.bases else None
        if function is None or not isinstance(function.node, Function):
            return None
        passed = dict(function.arguments)
        for name, default in flow.defaults(function.node).items():
            passed[function.node, name] = function.at(default)
        # `partial` shifts the positions, and its own keywords are not followed.
        is_direct = not any(isinstance(w.at.node, ast.Call) for w in callee.wrappers)
        if call is None or not isinstance(call.node, ast.Call) or not is_direct:
            return function
        if any(keyword.arg is None for keyword in call.node.keywords):
            passed = dict(function.arguments)
        for name in flow.parameter_names(function.node):
            if value := flow.argument_for(function.node, name, call.node):
                passed[function.node, name] = call.at(value)
        return Expression(function.source, function.node, passed)

    def _result(self, expression: Expression, call: ast.Call, depth: int) -> Callee | None:
        kind = self.kind_of(expression.at(call.func))
        maker = call.func
        if isinstance(maker, ast.Call) and (
            maker.args[1:] if expression.source.is_partial(maker) else maker.args
        ):
            return None  # `jit(f)(x)` is a result, though `jit(static_argnums=0)(f)` is a function.
        if kind in libraries.TRANSFORMATIONS and call.args:
            unknown = Callee(None, (Wrapper("unknown", expression),))
            inner = self.resolve(expression.at(call.args[0]), depth) or unknown
            return replace(inner, wrappers=(Wrapper(kind, expression), *inner.wrappers))
        callee = self.resolve(expression.at(call.func), depth)
        if callee is None or callee.definition is None or callee.kinds:
            return None
        if isinstance(callee.definition.node, ast.ClassDef) and not callee.is_instance:
            return Callee(callee.definition, is_instance=True)
        factory = self.enter(callee, expression)
        returned = flow.returns_of(factory.node) if factory else []
        is_sole = len(returned) == 1
        return self.resolve(factory.at(returned[0]), depth) if factory and is_sole else None

    def _attribute(self, expression: Expression, node: ast.Attribute, depth: int) -> Callee | None:
        source, dotted = expression.source, expression.source.qualified_name(node)
        if libraries.is_of_jax(dotted):
            return None
        member = self._imported(source, dotted)
        if member is None and is_on_self(node):
            cls = scopes.class_around(source, node)
            member = self._member(expression.at(cls), node.attr) if cls else None
        elif member is None:
            owner = self.resolve(expression.at(node.value), depth)
            if owner and owner.definition:
                member = self._member(owner.definition, node.attr)
        return self.resolve(member, depth) if member else None

    def _member(self, owner: Expression, name: str) -> Expression | None:
        if not isinstance(owner.node, ast.ClassDef | ast.Module):
            return None
        found = flow.attribute_values(owner.node, name) or flow.definitions(owner.node, name)
        return Expression(owner.source, found[0]) if len(found) == 1 else None

    def _imported(
        self, source: SourceFile, dotted: str | None, depth: int = 4
    ) -> Expression | None:
        if not dotted or depth == 0:
            return None
        if (source.path, dotted) not in self._imports:
            self._imports[source.path, dotted] = self._look_up(source, dotted, depth)
        return self._imports[source.path, dotted]

    def _look_up(self, source: SourceFile, dotted: str, depth: int) -> Expression | None:
        if module := self.module(source, dotted):
            return Expression(module, module.tree)
        package, name = split_member(dotted)
        if (owner := self.module(source, package)) is None:
            return None
        member = self._member(Expression(owner, owner.tree), name)
        return member or self._imported(owner, owner.aliases.get(name), depth - 1)
