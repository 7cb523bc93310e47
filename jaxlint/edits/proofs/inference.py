"""Work out `values` from the source, on demand, and note what each call may call."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import TypeVar

from jaxlint.edits import state
from jaxlint.edits.proofs import known, library_calls
from jaxlint.edits.proofs.program import Program, is_in_constructor
from jaxlint.edits.proofs.values import (
    CONTAINER,
    NOTHING,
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
    operated_on,
    union,
)
from jaxlint.source import flow, scopes, syntax
from jaxlint.source.file import Function, SourceFile
from jaxlint.source.imports import split_member

_Result = TypeVar("_Result")
_SHAPE_ATTRIBUTES = frozenset({"dtype", "ndim", "shape", "size"})
_PYTHON_TYPES = frozenset("Optional Sequence Tuple bool float int str tuple".split())
_MUTABLE = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp


class Inference:
    def __init__(self, program: Program, edited: ast.AST) -> None:
        self.program = program
        # Anyone may call these, with anything.
        self._open = set(program.source.enclosing(edited))
        self._values: defaultdict[Hashable, Values] = defaultdict(Values)
        self._visited: set[Hashable] = set()
        self._has_grown = False
        # What each call, decorator or attribute runs, also by way of a library.
        self.calls: defaultdict[ast.AST, list[tuple[Value, Arguments]]] = defaultdict(list)
        # What each layer, transformation or partial was made from.
        self.made_from: dict[Made, Arguments] = {}

    def settle(self, ask: Callable[[], _Result]) -> _Result:
        """Ask until the answer rests on nothing that may still grow."""
        while True:
            self._visited.clear()
            self.calls.clear()
            self._has_grown = False
            answer = ask()
            if not self._has_grown:
                return answer

    def of(self, source: SourceFile, node: ast.AST) -> Values:
        return self._once(node, lambda: self._evaluate(source, node))

    def call(self, callees: Values, arguments: Arguments, site: ast.AST) -> Values:
        results = []
        for callee in callees - CONTAINER:
            key = site, callee, arguments.positional, *arguments.keywords.items(), arguments.rest
            results.append(self._once(key, partial(self._call, callee, arguments, site)))
        return union(results)

    def attribute(self, owners: Values, name: str, site: ast.AST) -> Values:
        found = union(self._attribute(owner, name, site) for owner in owners)
        return found | UNKNOWN if name in self.program.changing_attributes else found

    def make(self, maker: str, arguments: Arguments, site: ast.AST) -> Values:
        made = Made(maker, site)
        earlier = self.made_from.get(made, Arguments())
        self.made_from[made] = earlier.merged(arguments)
        self._has_grown |= self.made_from[made] != earlier
        return Values({made})

    def _add(self, key: Hashable, values: Values) -> Values:
        if not values <= self._values[key]:
            self._values[key] |= values
            self._has_grown = True
        return self._values[key]

    def _once(self, key: Hashable, compute: Callable[[], Values]) -> Values:
        if key in self._visited:
            return self._values[key]
        self._visited.add(key)
        return self._add(key, compute())

    def _evaluate(self, source: SourceFile, node: ast.AST) -> Values:
        def of(*parts: ast.AST | None) -> Values:
            return union(self.of(source, part) for part in parts if part)

        match node:
            case ast.Constant() | ast.JoinedStr() | ast.UnaryOp(op=ast.Not()):
                return PYTHON
            case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
                return PYTHON
            case ast.Name():
                return self._variable(source, scopes.scope_of(source, node), node.id)
            case ast.Attribute():
                return self.attribute(of(node.value), node.attr, node)
            case ast.Subscript():
                return _elements(of(node.value))
            case ast.Starred() | ast.NamedExpr():
                return of(node.value)
            case ast.Slice():
                return PYTHON | of(node.lower, node.upper, node.step)
            case ast.IfExp():
                return of(node.body, node.orelse)
            case ast.BoolOp():
                return of(*node.values)
            case ast.UnaryOp():
                return operated_on(of(node.operand))
            case ast.Compare():
                return operated_on(of(node.left), *map(of, node.comparators))
            case ast.BinOp():
                return _combined(of(node.left), of(node.right))
            case ast.Tuple() | ast.List() | ast.Set():
                return CONTAINER | of(*node.elts)
            case ast.Dict():
                keys = (key for key in node.keys if not isinstance(key, ast.Constant))
                return CONTAINER | of(*keys, *node.values)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return CONTAINER | of(node.elt)
            case ast.DictComp():
                return CONTAINER | of(node.key, node.value)
            case ast.Lambda():
                return Values({Defined(source, node)})
            case ast.FunctionDef():
                values = Values({Defined(source, node)})
                for decorator in reversed(node.decorator_list):
                    values = self.call(of(decorator), Arguments((values,)), decorator)
                return values
            case ast.ClassDef():
                makers = of(*(getattr(d, "func", d) for d in node.decorator_list))
                is_plain = makers <= set(map(Library, known.CLASS_DECORATORS)) and not node.keywords
                return Values({Defined(source, node)}) if is_plain else UNKNOWN
            case ast.Call():
                return self._result(source, node)
        return UNKNOWN

    def _result(self, source: SourceFile, call: ast.Call) -> Values:
        given = [self.of(source, argument) for argument in call.args]
        starred = (i for i, argument in enumerate(call.args) if isinstance(argument, ast.Starred))
        count = next(starred, len(given))
        keywords = [(keyword.arg, self.of(source, keyword.value)) for keyword in call.keywords]
        rest = union([*given[count:], *(values for name, values in keywords if not name)])
        arguments = Arguments(tuple(given[:count]), {k: v for k, v in keywords if k}, rest)
        if not isinstance(function := call.func, ast.Attribute):
            if self.of(source, function) == {Library("builtins.super")}:
                method = scopes.function_around(source, call)
                return self._variable(source, method, "self") if method else UNKNOWN
            return self.call(self.of(source, function), arguments, call)
        owners = self.of(source, function.value)
        # A container of layers is no receiver of their methods, but may be taken for one.
        is_collection = Data.CONTAINER in owners and f"method.{function.attr}" in (
            known.CONTAINER_METHODS | {"method.append", "method.extend"}
        )
        data = owners if is_collection else Values(o for o in owners if isinstance(o, Data))
        if data == CONTAINER and owners != data:
            owners, data = owners - data, NOTHING
        callees = self.attribute(owners - data, function.attr, function) if owners - data else None
        as_method = Values({Library(f"method.{function.attr}")} if data else ())
        results = self.call(as_method, Arguments((data,)).then(arguments), call)
        return results | self.call(callees or NOTHING, arguments, call)

    def _variable(self, source: SourceFile, scope: ast.AST | None, name: str) -> Values:
        def evaluate() -> Values:
            bound = scopes.bindings(scope).get(name, []) if scope else []
            if scope in (None, source.tree) and _may_come_from_a_star(source, bound):
                return UNKNOWN
            if not bound:
                return Values({Library(f"builtins.{name}")}) if scope is None else UNKNOWN
            values = union(self._bound(source, binding) for binding in bound)
            if scope is source.tree and name in self.program.changing_globals:
                values |= UNKNOWN
            return values | union(self._put_into(source, name, bound[0]))

        return self._once((source, scope, name), evaluate)

    def _put_into(self, source: SourceFile, name: str, binding: ast.AST) -> Iterator[Values]:
        """What a variable's list or dictionary may be given after it is made."""
        is_mutable = holds_a_collection(source, name, binding)
        for use in scopes.uses(source, name, binding):
            parent = source.parents[use]
            outer = source.parents[parent]
            if state.is_mutated(source, use) and name != "self":
                is_appended = getattr(parent, "attr", None) in ("append", "extend")
                if is_appended and isinstance(outer, ast.Call):
                    yield from (self.of(source, argument) for argument in outer.args)
                elif isinstance(parent, ast.Subscript) and isinstance(outer, ast.Assign):
                    yield self.of(source, outer.value)
                elif not isinstance(binding, ast.alias):
                    yield UNKNOWN
            elif is_mutable and is_handed_on(source, use):
                yield UNKNOWN

    def _bound(self, source: SourceFile, binding: ast.AST) -> Values:
        parent = source.parents[binding]
        if isinstance(binding, ast.alias):
            return self._imported(source, syntax.imported(parent, binding).meaning)
        if isinstance(binding, ast.arg):
            is_open = source.parents[parent] in self._open or binding not in self._values
            passed = self._values.get(binding, NOTHING) | (UNKNOWN if is_open else NOTHING)
            return _narrowed(passed, binding.annotation)
        if isinstance(binding, ast.FunctionDef | ast.ClassDef):
            return self.of(source, binding)
        if isinstance(parent, ast.AugAssign) and isinstance(binding, ast.Name):
            return _combined(self.of(source, binding), self.of(source, parent.value))
        return self._assigned(source, binding)

    def _assigned(self, source: SourceFile, target: ast.AST) -> Values:
        parent = source.parents[target]
        if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return self.of(source, parent.value) if parent.value else NOTHING
        if isinstance(parent, ast.For | ast.comprehension):
            return _elements(self.of(source, parent.iter))
        if isinstance(parent, ast.Starred):
            return CONTAINER | self._assigned(source, parent)
        if not isinstance(parent, ast.Tuple | ast.List):
            return UNKNOWN
        # Where the two sides pair up, keep the pairs apart.
        index = next(i for i, element in enumerate(parent.elts) if element is target)
        match source.parents[parent]:
            case ast.Assign(value=ast.Tuple(elts=parts)) if _pair_up(parent.elts, parts):
                return self.of(source, parts[index])
            case ast.For(iter=ast.Call() as call) | ast.comprehension(iter=ast.Call() as call):
                maker = self.of(source, call.func)
                if maker == {Library("builtins.zip")} and _pair_up(parent.elts, call.args):
                    return _elements(self.of(source, call.args[index]))
                if maker == {Library("builtins.enumerate")} and index == 0:
                    return PYTHON
        return _elements(self._assigned(source, parent))

    def _imported(self, importer: SourceFile, name: str) -> Values:
        owner, member = split_member(name)
        package = self.program.resolver.module(importer, owner)
        if package and package is not importer and member in scopes.bindings(package.tree):
            return self._variable(package, package.tree, member)
        if module := self.program.resolver.module(importer, name):
            return Values({Defined(module, module.tree)})
        return UNKNOWN if package else library_calls.named(name)

    def _attribute(self, owner: Value, name: str, site: ast.AST) -> Values:
        match owner:
            case Data():
                if name in _SHAPE_ATTRIBUTES:
                    return PYTHON
                return NOTHING if owner is Data.CONTAINER else Values({owner})
            case Library(receiver=None):
                return library_calls.named(f"{owner.name}.{name}")
            case Defined(node=ast.Module() as module):
                if name in scopes.bindings(module) or owner.source.path.stem != "__init__":
                    return self._variable(owner.source, module, name)
                return self._imported(owner.source, f".{name}")
            case Instance():
                return self._member(owner, name, site)
            case Made():
                return Values({Library(f"made.{name}", owner)})
        return UNKNOWN

    def _lineage(self, instance: Instance) -> list[Value]:
        """Its class, and then the bases."""
        found: list[Value] = [Defined(instance.source, instance.node)]
        for cls in found:
            if isinstance(cls, Defined) and isinstance(cls.node, ast.ClassDef):
                bases = union(self.of(cls.source, base) for base in cls.node.bases)
                found += [base for base in bases if base not in found]
        return found

    def _classes(self, instance: Instance) -> list[tuple[SourceFile, ast.ClassDef]]:
        defined = (cls for cls in self._lineage(instance) if isinstance(cls, Defined))
        return [(cls.source, cls.node) for cls in defined if isinstance(cls.node, ast.ClassDef)]

    def _member(self, instance: Instance, name: str, site: ast.AST) -> Values:
        """Those of all its classes together, which covers overrides and `super()`."""
        found = []
        for source, cls in self._classes(instance):
            for binding in scopes.bindings(cls).get(name, ()):
                found.append(self._in_class(instance, source, binding, site))
            for node in state.own_attributes(cls):
                is_made = node.attr == name and is_in_constructor(source, node)
                if is_made and isinstance(node.ctx, ast.Store):
                    found.append(self._assigned(source, node))
                elif is_made and state.is_mutated(source, node):
                    found.append(UNKNOWN)
        if found:
            return union(found)
        bases = [base.name for base in self._lineage(instance) if isinstance(base, Library)]
        return Values({Library(f"{bases[0]}.{name}", instance)}) if bases else UNKNOWN

    def _in_class(
        self, instance: Instance, source: SourceFile, binding: ast.AST, site: ast.AST
    ) -> Values:
        if not isinstance(binding, ast.FunctionDef):
            statement = source.parents[binding]
            passed = self._values[instance, getattr(binding, "id", None)]
            values = passed | self._bound(source, binding)
            return _narrowed(values, getattr(statement, "annotation", None))
        method = Values({Defined(source, binding, instance)})
        decorators = union(self.of(source, decorator) for decorator in binding.decorator_list)
        if decorators == {Library("builtins.property")}:
            return self.call(method, Arguments(), site)
        if decorators == {Library("builtins.staticmethod")}:
            return Values({Defined(source, binding)})
        return method if decorators <= set(map(Library, known.MARKERS)) else UNKNOWN

    def _call(self, callee: Value, arguments: Arguments, site: ast.AST) -> Values:
        self.calls[site].append((callee, arguments))
        match callee:
            case Library() | Made():
                return library_calls.result(self, callee, arguments, site)
            case Instance():
                return self.call(
                    self.attribute(Values({callee}), "__call__", site), arguments, site
                )
            case Defined(node=ast.ClassDef() as cls):
                return self._construct(Instance(callee.source, cls), arguments, site)
            case Defined(node=ast.FunctionDef() | ast.Lambda() as function):
                if callee.receiver:
                    arguments = Arguments((Values({callee.receiver}),)).then(arguments)
                    # Flax runs these again whenever it binds a module.
                    self._run(callee.receiver, ("setup", "__post_init__"), Arguments(), site)
                self._pass(callee.source, function, arguments)
                returned = [self.of(callee.source, value) for value in flow.returns_of(function)]
                is_generator = any(
                    isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(function)
                )
                return UNKNOWN if is_generator else union(returned) if returned else PYTHON
        self.calls[site].append((Data.UNKNOWN, arguments))
        return UNKNOWN

    def _construct(self, instance: Instance, arguments: Arguments, site: ast.AST) -> Values:
        classes = self._classes(instance)
        others = (base for base in self._lineage(instance) if not isinstance(base, Defined))
        hooks = {"__getattr__", "__getattribute__", "__new__", "__setattr__"}
        if not set(others) <= set(map(Library, known.BASES)) or any(
            len(cls.bases) > 1 or not hooks.isdisjoint(scopes.bindings(cls)) for _, cls in classes
        ):
            return self.call(UNKNOWN, arguments, site)
        fields = dict.fromkeys(
            statement.target.id
            for _, cls in reversed(classes)
            for statement in cls.body
            if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)
        )
        for position, name in enumerate(fields):
            self._add((instance, name), arguments.at(position, name))
        self._run(instance, ("__init__",), arguments, site)
        self._run(instance, ("setup", "__post_init__"), Arguments(), site)
        return Values({instance})

    def _run(
        self, instance: Instance, names: tuple[str, ...], arguments: Arguments, site: ast.AST
    ) -> None:
        for source, cls in self._classes(instance):
            for binding in (b for name in names for b in scopes.bindings(cls).get(name, ())):
                self.call(self._in_class(instance, source, binding, site), arguments, site)

    def _pass(self, source: SourceFile, function: Function, arguments: Arguments) -> None:
        signature, defaults = function.args, flow.defaults(function)
        positional = [*signature.posonlyargs, *signature.args]
        for position, parameter in enumerate([*positional, *signature.kwonlyargs]):
            keys = (position, parameter.arg) if parameter in positional else (parameter.arg,)
            is_given = keys[0] in range(len(arguments.positional)) or keys[-1] in arguments.keywords
            values = Arguments(arguments.positional, arguments.keywords).at(*keys)
            if not is_given:
                default = defaults.get(parameter.arg)
                values = arguments.rest | (self.of(source, default) if default else NOTHING)
            self._add(parameter, values)
        for collector in filter(None, (signature.vararg, signature.kwarg)):
            self._add(collector, CONTAINER | arguments.after(len(positional)).all)


def holds_a_collection(source: SourceFile, name: str, at: ast.AST) -> bool:
    """Whether a variable is ever given a new list, dictionary or set."""
    values = flow.values_beside_bindings(source, name, at)
    return any(
        isinstance(value, _MUTABLE)
        or getattr(getattr(value, "func", None), "id", None) in ("dict", "list", "set")
        for value in values
    )


def is_handed_on(source: SourceFile, use: ast.Name) -> bool:
    """Whether this use may give a collection another name, by which it could be changed."""
    parent = source.parents[use]
    if isinstance(parent, ast.Call):
        name = source.qualified_name(parent.func) or f"builtins.{getattr(parent.func, 'id', '')}"
        return not (name.startswith("jax.") or name in known.COLLECTING | known.MEASURES)
    readers = ast.Subscript | ast.Attribute | ast.For | ast.comprehension | ast.Compare | ast.BinOp
    return not isinstance(parent, readers | ast.Starred)


def _elements(values: Values) -> Values:
    """What is in these. An object of the project's may give anything."""
    return values | UNKNOWN if any(isinstance(v, Instance | Library) for v in values) else values


def _combined(left: Values, right: Values) -> Values:
    """As `operated_on`, but `+` and `*` keep what is in a list."""
    if Data.CONTAINER not in left | right:
        return operated_on(left, right)
    data = (Values(v for v in side if isinstance(v, Data)) for side in (left, right))
    return operated_on(*data) | left | right


def _narrowed(values: Values, annotation: ast.expr | None) -> Values:
    names = {node.id for node in ast.walk(annotation or ast.Pass()) if isinstance(node, ast.Name)}
    has_others = any(isinstance(node, ast.Attribute) for node in ast.walk(annotation or ast.Pass()))
    is_python = names and names <= _PYTHON_TYPES and not has_others
    return values - UNKNOWN | PYTHON if is_python and Data.UNKNOWN in values else values


def _pair_up(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    has_star = any(isinstance(node, ast.Starred) for node in (*targets, *values))
    return len(targets) == len(values) and not has_star


def _may_come_from_a_star(source: SourceFile, bound: list[ast.AST]) -> bool:
    stars = (statement for statement in source.imports if statement.names[0].name == "*")
    last = max(map(scopes.start_of, bound), default=(0, 0))
    return any(scopes.start_of(star) > last for star in stars)
