"""What a jit would get wrong without a word: effects that it skips, and state that it freezes.

The re-check sees neither, since both leave the types as they were.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxlint.shared import libraries
from jaxlint.source import flow, scopes
from jaxlint.source.callables import Expression, Resolver
from jaxlint.source.file import Function, SourceFile, is_on_self, last_name

if TYPE_CHECKING:
    from jaxlint.edits.proposals import Subject

_IMPURE_BUILTINS = frozenset({"input", "next", "open", "print"})
_MUTATORS = frozenset(
    "add append clear extend fill insert pop remove setdefault sort update".split()
)
CONSTRUCTORS = frozenset({"__init__", "__post_init__", "setup"})


def is_settled(source: SourceFile, name: ast.Name, place: ast.AST) -> bool:
    """Whether a variable has its last value by the time that a function made at `place` runs."""
    scope = scopes.scope_of(source, name)
    changes = [*scopes.bindings_of(source, name), *mutations(source, name)]
    loops_around_place = set(source.loops_around(place))
    for change in changes:
        if isinstance(change, ast.alias | ast.arg):
            continue
        is_elsewhere = next(scopes.scopes_around(source, change)) is not scope
        is_later = scopes.start_of(change) >= scopes.start_of(place)
        repeats = not loops_around_place.issuperset(source.loops_around(change))
        if is_elsewhere or (is_later and (repeats or len(changes) > 1)):
            return False
    return True


def mutations(source: SourceFile, name: ast.Name) -> list[ast.AST]:
    """The places that change a variable's object, as `a[0] = 1` and `a.append(1)` do."""
    if any(isinstance(bound, ast.alias) for bound in scopes.bindings_of(source, name)):
        return []
    return [use for use in scopes.uses(source, name.id, name) if is_mutated(source, use)]


def is_mutated(source: SourceFile, node: ast.AST) -> bool:
    parent = source.parents[node]
    if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node:
        return not isinstance(parent.ctx, ast.Load) or is_mutated(source, parent)
    is_dropped = source.call_of(node) and isinstance(source.parents[parent], ast.Expr)
    return bool(is_dropped) and last_name(node) in _MUTATORS


def can_be_compiled(subject: Subject, node: ast.AST, place: ast.AST, *passed: str) -> bool:
    """Whether a jit made at `place` would, as far as the source shows, do what `node` does.

    `passed` names the variables that `node` reads and that will be the jit's arguments.
    """
    code, seen = Expression(subject.source, node), {node}
    pending = [(code, True)]
    while pending:
        current, has_self = pending.pop()
        source = current.source
        if _has_effect(current, has_self):
            return False
        for name in scopes.free_names(source, current.node):
            if not (current is code and name.id in passed):
                since = place if source is code.source else current.node
                if not is_settled(source, name, since) or _is_generator_of_numbers(source, name):
                    return False
        for reached, is_instance in _definitions_named(subject.resolver, current):
            # A nested function is part of the one around it.
            around = reached.source.enclosing(reached.node)
            if seen.isdisjoint(
                (reached.node, *(n for n in around if not isinstance(n, ast.ClassDef)))
            ):
                seen.add(reached.node)
                # A class that is only named makes its objects, and their parts, under the jit.
                is_bound = is_instance or isinstance(reached.node, Function)
                pending.append((reached, has_self and is_bound))
    return True


def _definitions_named(resolver: Resolver, code: Expression) -> Iterator[tuple[Expression, bool]]:
    """The project's functions and classes, and whether it is an instance that is named."""
    found = []
    for node in ast.walk(code.node):
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            callee = resolver.resolve(Expression(code.source, node))
            # What is compiled already is frozen already.
            if callee and callee.definition and "jit" not in callee.kinds:
                found.append((callee.definition, callee.is_instance))
    for definition, is_instance in sorted(found, key=lambda pair: not pair[1]):
        if isinstance(definition.node, Function | ast.ClassDef):
            yield definition, is_instance


def _has_effect(code: Expression, has_self: bool) -> bool:
    """With `has_self`, the object outlives the call, and so do changes to it."""
    source, nodes = code.source, set(ast.walk(code.node))
    constructors = (node for node in nodes if getattr(node, "name", None) in CONSTRUCTORS)
    for node in nodes - {part for constructor in constructors for part in ast.walk(constructor)}:
        if isinstance(node, ast.Global | ast.Nonlocal):
            return True
        if isinstance(node, ast.Call):
            name = source.qualified_name(node.func) or getattr(node.func, "id", "")
            if name in _IMPURE_BUILTINS or libraries.is_within(name, libraries.IMPURE_MODULES):
                return True
    owner = (
        code.node if isinstance(code.node, ast.ClassDef) else scopes.class_around(source, code.node)
    )
    read = {node.attr for node in own_attributes(code.node)} if has_self else set()
    return bool(owner and read and read & _attributes_changed(source, owner))


def _attributes_changed(source: SourceFile, owner: ast.ClassDef) -> set[str]:
    methods = [m for m in owner.body if getattr(m, "name", "") not in CONSTRUCTORS]
    return {
        node.attr
        for method in methods
        for node in own_attributes(method)
        if not isinstance(node.ctx, ast.Load) or is_mutated(source, node)
    }


def own_attributes(code: ast.AST) -> list[ast.Attribute]:
    """Each `self.name` in some code."""
    return list(filter(is_on_self, ast.walk(code)))


def _is_generator_of_numbers(source: SourceFile, name: ast.Name) -> bool:
    values = flow.values_beside_bindings(source, name.id, name)
    makers = (last_name(value.func) for value in values if isinstance(value, ast.Call))
    return any(maker in ("default_rng", "RandomState", "Random") for maker in makers)
