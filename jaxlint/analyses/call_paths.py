"""Follow the project's calls, to see what surely runs outside jit, or inside it."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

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
    def __init__(
        self, resolver: Resolver, files: Sequence[SourceFile], others: Sequence[Path] = ()
    ) -> None:
        """`files` are those to start from. In a large project, they are one batch of `others`."""
        self.resolver, self.files, self._others = resolver, files, others

    def mentioning(self, word: str) -> Iterator[SourceFile]:
        """Of all the files being linted, tests apart, those whose text has this in it."""
        yield from (source for source in self.files if word in source.text)
        sources, seen = self.resolver.sources, {source.path for source in self.files}
        for path in (path for path in self._others if path not in seen):
            text = sources.content(str(path))
            if isinstance(text, bytes) and word.encode() in text and not sources[path].is_test:
                yield sources[path]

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
        found: dict[ast.FunctionDef, None] = {}
        for call in source.calls_of(*_HOST_ONLY):
            is_in_loop = False
            for outer in source.enclosing(call):
                is_in_loop |= isinstance(outer, ast.For | ast.While)
                if is_in_loop and isinstance(outer, ast.FunctionDef) and not outer.decorator_list:
                    found[outer] = None
        return (function for function in found if not self._is_used(function.name))

    def _is_used(self, name: str) -> bool:
        return any(
            name in source.names or any(a.attr == name for a in source.nodes(ast.Attribute))
            for source in self.mentioning(name)
        )


def describe_count(count: float) -> str:
    return "in a loop" if math.isinf(count) else f"{int(count):,} times"
