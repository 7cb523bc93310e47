"""Follow the project's calls, to see what surely runs outside jit, or inside it."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from jaxlint.analyses.repetition import calls_with_counts
from jaxlint.source.callables import Callee, Expression, Resolver
from jaxlint.source.file import SourceFile, last_name

DEEPEST_CALL = 12
_HOST_ONLY = frozenset("float item print tqdm trange perf_counter time info".split())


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
            for node in ast.walk(source.tree):
                is_applied = isinstance(node, ast.Call) and (
                    self.resolver.kind_of(Expression(source, node.func)) in ("grad", "jit")
                )
                if is_applied or (isinstance(node, ast.FunctionDef) and node.decorator_list):
                    found.append(self.resolver.resolve(Expression(source, node)))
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
                for call, _ in calls_with_counts(self.resolver, function):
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
        for call, times in calls_with_counts(self.resolver, function):
            # Under a condition, a loop further out says nothing of how often it runs.
            total = -times if times < 0 else count * times
            called: ast.AST = call.func
            kind = self.resolver.kind_of(function.at(called))
            if kind == "launcher" and call.args:
                called = call.args[0]
            callee = self.resolver.resolve(function.at(called))
            kinds = (
                [k for k in callee.kinds if k not in ("checkpoint", "launcher")] if callee else []
            )
            if kind == "pullback" or kinds[:1] == ["grad"]:
                yield EagerGradient(function.at(call), total)
            elif callee and not kinds and (inner := self.resolver.enter(callee, function.at(call))):
                yield from self._walk(inner, total, seen, depth - 1)

    def _host_functions(self, source: SourceFile) -> Iterator[ast.AST]:
        """Functions that nothing here calls, and whose loops report as they go: not jit's kind."""
        for node in ast.walk(source.tree):
            if isinstance(node, ast.FunctionDef) and not node.decorator_list:
                loops = (n for n in ast.walk(node) if isinstance(n, ast.For | ast.While))
                names = (last_name(n) for loop in loops for n in ast.walk(loop))
                if _HOST_ONLY.intersection(names) and node.name not in self._names_used:
                    yield node

    @cached_property
    def _names_used(self) -> set[str | None]:
        return {last_name(node) for source in self.files for node in ast.walk(source.tree)}


def describe_count(count: float) -> str:
    return "in a loop" if math.isinf(count) else f"{int(count):,} times"
