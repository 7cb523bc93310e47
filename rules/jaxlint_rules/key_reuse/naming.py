"""Which expression is the key, at each call on the way to where it is consumed."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from jaxlint.rule import Context, Frame
from jaxlint.rule.syntax import flow, last_name, scopes, syntax_at

# Where the key cannot be followed, this picks the argument to quote. It decides nothing else.
_LIKE_A_KEY = re.compile(r"key|rng|seed", re.IGNORECASE)


class KeyNames:
    def __init__(self, context: Context, stack: Sequence[Frame]) -> None:
        self._sources, self._found = context.sources, dict[Frame, ast.expr | None]()
        # Where the key is read from a global, or from a function that has returned.
        self.captured_at: Frame | None = None
        depth, key = 0, self._first(stack[0])
        while key is not None:
            self._found[stack[depth]] = key
            depth, key = self._passed_as(stack, depth, key)

    def at(self, frame: Frame) -> ast.expr | None:
        return self._found.get(frame) or self._guess(frame)

    def _first(self, frame: Frame) -> ast.expr | None:
        call = syntax_at(self._sources, frame)
        if isinstance(call, ast.Call) and call.args:
            name = self._sources[frame.path].qualified_name(call.func) or ""
            if name.startswith("jax.random."):
                return call.args[0]
        return self._guess(frame)

    def _passed_as(
        self, stack: Sequence[Frame], depth: int, key: ast.expr
    ) -> tuple[int, ast.expr | None]:
        """The caller that gives a function this key, and its expression for it."""
        source = self._sources[stack[depth].path]
        if not isinstance(key, ast.Name) or scopes.function_around(source, key) is None:
            return depth, None
        scope = scopes.scope_of(source, key)
        nodes = [syntax_at(self._sources, frame) or ast.Pass() for frame in stack]
        within = (
            i
            for i, node in enumerate(nodes)
            if i >= depth
            and node in source.parents
            and scopes.function_around(source, node) is scope
        )
        owner = next(within, None)
        if owner is None:
            self.captured_at = stack[depth]
            return depth, None
        call = nodes[owner + 1] if owner + 1 < len(nodes) else None
        # Anything else, such as a scan, may pass other arguments than those that it is given.
        if not isinstance(call, ast.Call) or last_name(call.func) != stack[owner].function:
            return depth, None
        return owner + 1, flow.passed_value(source, key, call)

    def _guess(self, frame: Frame) -> ast.expr | None:
        call = syntax_at(self._sources, frame)
        if not isinstance(call, ast.Call):
            return None
        named = [(keyword.arg or "", keyword.value) for keyword in call.keywords]
        arguments = [*(("", argument) for argument in call.args), *named]
        key = next((v for name, v in arguments if _LIKE_A_KEY.search(name + ast.unparse(v))), None)
        return key.values[0] if isinstance(key, ast.Dict) and len(key.values) == 1 else key
