"""Follow the project's calls, to see what surely runs outside jit, or inside it."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from jaxlint.analyses.repetition import own_calls, runs_of
from jaxlint.source.callables import Callee, Expression, Resolver
from jaxlint.source.file import SourceFile

DEEPEST_CALL = 12
_HOST_ONLY = "float item print tqdm trange perf_counter time info".split()


@dataclass(frozen=True)
class EagerGradient:
    call: Expression
    # Infinite for a loop that the source does not bound.
    count: float


class CallPaths:
    def __init__(self, resolver: Resolver, files: Sequence[SourceFile]) -> None:
        self.resolver, self.files = resolver, files

    def eager_gradients(self) -> Iterator[EagerGradient]:
        """Gradients that a script, or a function that cannot be jitted, reaches past no jit."""
        seen: dict[ast.AST, float] = {}
        for source in self.files:
            for root in (source.tree, *self._host_functions(source)):
                yield from self._walk(Expression(source, root), 1, seen, DEEPEST_CALL)

    @cached_property
    def transformed(self) -> list[Callee]:
        """Every application of a transformation, by a call or by a decorator."""
        found = []
        for source in self.files:
            applied = self.resolver.applications(source, "grad", "jit")
            decorated = [node for node in source.nodes(ast.FunctionDef) if node.decorator_list]
            found += [self.resolver.resolve(Expression(source, n)) for n in (*applied, *decorated)]
        return [callee for callee in found if callee and callee.kinds]

    @cached_property
    def compiled_functions(self) -> list[Expression]:
        """The functions that are jitted, and all that those call."""
        jitted = (c for c in self.transformed if "jit" in c.kinds and "unknown" not in c.kinds)
        pending = [self.resolver.enter(callee, None) for callee in jitted]
        found: dict[ast.AST, Expression] = {}
        while pending:
            function = pending.pop()
            if function and function.node not in found:
                found[function.node] = function
                for call in own_calls(function):
                    callee = self.resolver.resolve(function.at(call.func))
                    if callee and "unknown" not in callee.kinds:
                        pending.append(self.resolver.enter(callee, function.at(call)))
        return list(found.values())

    def _walk(
        self, function: Expression, count: float, seen: dict[ast.AST, float], depth: int
    ) -> Iterator[EagerGradient]:
        if depth == 0 or seen.get(function.node, 0) >= count:
            return
        seen[function.node] = count
        for call in own_calls(function):
            called: ast.AST = call.func
            kind = self.resolver.kind_of(function.at(called))
            if kind == "launcher" and call.args:
                called = call.args[0]
            callee = self.resolver.resolve(function.at(called))
            kinds = (
                [k for k in callee.kinds if k not in ("checkpoint", "launcher")] if callee else []
            )
            is_gradient = kind == "pullback" or kinds[:1] == ["grad"]
            inner = self.resolver.enter(callee, function.at(call)) if callee and not kinds else None
            if is_gradient or inner:
                total = runs_of(self.resolver, function, call).within(count)
                if is_gradient:
                    yield EagerGradient(function.at(call), total)
                elif inner:
                    yield from self._walk(inner, total, seen, depth - 1)

    def _host_functions(self, source: SourceFile) -> Iterator[ast.AST]:
        """Functions that nothing here calls, and whose loops report as they go: not jit's kind."""
        found: dict[ast.AST, None] = {}
        for call in source.calls_of(*_HOST_ONLY):
            is_in_loop = False
            for outer in source.enclosing(call):
                is_in_loop |= isinstance(outer, ast.For | ast.While)
                if is_in_loop and isinstance(outer, ast.FunctionDef) and not outer.decorator_list:
                    found.update({} if outer.name in self._names_used else {outer: None})
        return iter(found)

    @cached_property
    def _names_used(self) -> set[str]:
        names = {node.id for source in self.files for node in source.nodes(ast.Name)}
        return names.union(a.attr for source in self.files for a in source.nodes(ast.Attribute))


def describe_count(count: float) -> str:
    return "in a loop" if math.isinf(count) else f"{int(count):,} times"
