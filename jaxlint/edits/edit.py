"""A set of changes to one file, stated on its `ast` nodes and as pieces of code.

Stating them is cheap. libcst is loaded only when `jaxlint.edits.syntax` carries them out.
"""

from __future__ import annotations

import ast
import functools
import itertools
from dataclasses import dataclass
from typing import Literal

from jaxlint.edits import imports
from jaxlint.source import scopes
from jaxlint.source.file import Function, SourceFile, last_name

PLACEHOLDER = "_jaxlint_kept_"
Action = Literal[
    "replace",
    "insert_before",
    "insert_after",
    "take",
    "put_before",
    "decorate",
    "undecorate",
    "add_argument",
    "remove_argument",
    "add_parameter",
    "rename",
    "rename_keyword",
]


class CannotEdit(Exception):
    """Says why, in a clause."""


@dataclass(frozen=True)
class Step:
    action: Action
    node: ast.AST
    code: str = ""
    # Which decorator or argument.
    index: int = 0


class Edit:
    def __init__(self, source: SourceFile) -> None:
        self.source = source
        self.steps: list[Step] = []
        # The expressions that new code quotes, and whether each must bind as tightly as a name.
        self.kept: list[tuple[ast.AST, bool]] = []
        self._new_names: set[str] = set()
        self._imported: dict[str, str] = {}

    def copy(self) -> Edit:
        other = Edit(self.source)
        other.steps, other.kept = list(self.steps), list(self.kept)
        other._new_names, other._imported = set(self._new_names), dict(self._imported)
        return other

    def keep(self, node: ast.AST) -> str:
        """Stands in new code for an expression as written, with its comments and line breaks."""
        self.kept.append((node, False))
        return f"{PLACEHOLDER}{len(self.kept) - 1}"

    def operand(self, node: ast.AST) -> str:
        """Like `keep`, in parentheses if an operator or a dot beside it needs them."""
        self.kept.append((node, needs_parentheses(node)))
        return f"{PLACEHOLDER}{len(self.kept) - 1}"

    def name(self, qualified: str, at: ast.AST) -> str:
        """How code at `at` spells `jax.numpy.zeros` or the like. Adds an import if it has to."""
        if spelling := imports.spelling(self.source, qualified, at):
            return spelling
        module, usual = imports.module_to_import(qualified)
        if module not in self._imported:
            alias = self._imported[module] = self.fresh_name(usual)
            neighbour, goes_after = imports.place_for(self.source, module, at)
            line = f"import {module}" if alias == module else f"import {module} as {alias}"
            self.steps.insert(
                0, Step("insert_after" if goes_after else "insert_before", neighbour, line)
            )
        return self._imported[module] + qualified.removeprefix(module)

    def fresh_name(self, wanted: str) -> str:
        """`wanted`, numbered if the file has that name already."""
        taken = _all_names(self.source) | self._new_names
        numbered = (f"{wanted}_{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([wanted], numbered) if n not in taken)
        self._new_names.add(name)
        return name

    def replace(self, node: ast.AST, code: str) -> Edit:
        """Replace an expression, or a statement that has no body."""
        return self._add(Step("replace", node, code))

    def wrap(self, node: ast.AST, function: str, *arguments: str) -> Edit:
        """Pass an expression to the function with that qualified name."""
        inside = ", ".join([self.keep(node), *arguments])
        return self.replace(node, f"{self.name(function, node)}({inside})")

    def insert_before(self, statement: ast.AST, code: str) -> Edit:
        return self._add(Step("insert_before", statement, code))

    def insert_after(self, statement: ast.AST, code: str) -> Edit:
        return self._add(Step("insert_after", statement, code))

    def remove(self, statement: ast.AST) -> Edit:
        return self._add(Step("take", statement))

    def move_before(self, statement: ast.stmt, outer: ast.stmt) -> Edit:
        """Move a statement out of the one that it is in."""
        return self._add(Step("take", statement))._add(Step("put_before", outer))

    def decorate(
        self, definition: ast.AST, function: str, *arguments: str, position: int = 0
    ) -> Edit:
        """Position 0 is the outermost."""
        code = self.decorator(function, *arguments, at=definition)
        return self._add(Step("decorate", definition, code, position))

    def decorator(self, function: str, *arguments: str, at: ast.AST) -> str:
        name = self.name(function, at)
        if not arguments:
            return name
        return f"{self.name('functools.partial', at)}({', '.join([name, *arguments])})"

    def undecorate(self, definition: ast.FunctionDef, decorator: ast.AST) -> Edit:
        index = next(i for i, other in enumerate(definition.decorator_list) if other is decorator)
        return self._add(Step("undecorate", definition, index=index))

    def add_argument(self, call: ast.Call, code: str) -> Edit:
        """Add a last argument, such as `x` or `axis=0`."""
        return self._add(Step("add_argument", call, code))

    def add_option(self, transformation: ast.AST, code: str) -> Edit:
        """Give a keyword argument to `jit(f)`, `@partial(jit, ...)`, `@jit` or the like."""
        if isinstance(transformation, ast.Call):
            return self.add_argument(transformation, code)
        return self.wrap(transformation, "functools.partial", code)

    def remove_argument(self, call: ast.Call, argument: ast.expr | ast.keyword) -> Edit:
        written = sorted([*call.args, *call.keywords], key=scopes.start_of)
        return self._add(Step("remove_argument", call, index=written.index(argument)))

    def rename_keyword(self, call: ast.Call, keyword: ast.keyword, name: str) -> Edit:
        written = sorted([*call.args, *call.keywords], key=scopes.start_of)
        return self._add(Step("rename_keyword", call, name, written.index(keyword)))

    def add_parameter(self, function: Function, name: str) -> Edit:
        """Add a last parameter. It is keyword-only if `takes_another_positional` is false."""
        is_keyword = not takes_another_positional(function)
        return self._add(Step("add_parameter", function, name, int(is_keyword)))

    def rename(self, definition: ast.FunctionDef, name: str) -> Edit:
        return self._add(Step("rename", definition, name))

    def _add(self, step: Step) -> Edit:
        self.steps.append(step)
        return self


def takes_another_positional(function: Function) -> bool:
    return not (function.args.defaults or function.args.vararg or function.args.kwonlyargs)


def needs_parentheses(node: ast.AST) -> bool:
    atoms = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.Constant | ast.List
    return not isinstance(node, atoms)


@functools.lru_cache(maxsize=16)
def _all_names(source: SourceFile) -> set[str]:
    # A module that only some function imports can be imported again under its own name.
    nodes = (node for node in source.parents if not _is_plain_import(source, node))
    return {name for node in nodes if (name := scopes.name_bound(node) or last_name(node))}


def _is_plain_import(source: SourceFile, node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return source.qualified_name(node) is not None
    if isinstance(node, ast.alias):
        return node.asname is None and isinstance(source.parents[node], ast.Import)
    is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    return is_read and source.qualified_name(node) == getattr(node, "id", None)
