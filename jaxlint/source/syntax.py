"""Syntax trees: quick walks, an index by type, and parsing again only what an edit touched."""

from __future__ import annotations

import ast
import functools
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jaxlint.shared.libraries import package_of

_LEAF_FIELDS = frozenset({"attr", "ctx", "id", "kind", "op", "ops", "type_comment"})
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Loop = ast.For | ast.AsyncFor | ast.While | Comprehension
LEAVES = (ast.Name, ast.Constant)


class Index:
    """The nodes of one top-level statement, outer ones first, less operators and contexts."""

    def __init__(self, statement: ast.stmt) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.by_type: defaultdict[type, list[Any]] = defaultdict(list)
        parents, by_type, pending = self.parents, self.by_type, list[ast.AST]([statement])
        for node in pending:
            kind = type(node)
            by_type[kind].append(node)
            # `children`, written out, since this is the hottest loop of a run with no trace.
            for field in () if kind in LEAVES else _child_fields(kind._fields):
                value = getattr(node, field, None)
                for child in value if type(value) is list else (value,):
                    if isinstance(child, ast.AST):
                        parents[child] = node
                        pending.append(child)
        self.depth = 1
        while node in parents:  # The last node is one of the deepest.
            node, self.depth = parents[node], self.depth + 1

    def shift(self, lines: int) -> None:
        for kind, nodes in self.by_type.items():
            for node in nodes if "lineno" in getattr(kind, "_attributes", ()) else ():
                node.lineno += lines
                node.end_lineno += lines


def children(node: ast.AST) -> list[ast.AST]:
    """Like `ast.iter_child_nodes`, but twice as fast for leaving out operators and contexts."""
    found: list[ast.AST] = []
    for field in _child_fields(node._fields):
        value = getattr(node, field, None)
        if type(value) is list:
            for item in value:
                if isinstance(item, ast.AST):
                    found.append(item)
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def statements(node: ast.AST, into_definitions: bool = True) -> Iterator[ast.AST]:
    """Like `ast.walk`, but several times faster for passing over expressions."""
    for field in _block_fields(node._fields):
        for child in getattr(node, field):
            yield child
            if _block_fields(child._fields) and (
                into_definitions or type(child) not in DEFINITIONS
            ):
                yield from statements(child, into_definitions)


def nodes_run_by(code: ast.AST) -> Iterator[ast.AST]:
    """Those of a function or a module, in the order written, without the definitions in it."""
    pending = children(code)[::-1]
    while pending:
        if (kind := type(node := pending.pop())) not in DEFINITIONS:
            yield node
            if kind not in LEAVES:
                pending += children(node)[::-1]


def body_of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[ast.AST]:
    return [function.body] if isinstance(function, ast.Lambda) else list(function.body)


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[ast.arg]:
    args = function.args
    listed = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [parameter for parameter in listed if parameter]


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


class Imported(NamedTuple):
    """`import jax.numpy` binds the name "jax", which means "jax", and loads "jax.numpy"."""

    name: str
    meaning: str
    loaded: str


def imported(statement: ast.AST, alias: ast.alias) -> Imported:
    if isinstance(statement, ast.ImportFrom):
        separator = "." if statement.module else ""
        meaning = module_of(statement) + separator + alias.name
        return Imported(alias.asname or alias.name, meaning, meaning)
    meaning = alias.name if alias.asname else package_of(alias.name)
    return Imported(alias.asname or meaning, meaning, alias.name)


def module_of(statement: ast.Import | ast.ImportFrom) -> str:
    """The first that a statement names, with its leading dots."""
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return "." * statement.level + (statement.module or "")


def lines_of(statement: ast.stmt | ast.Lambda) -> range:
    """Its decorators' lines included."""
    decorators = getattr(statement, "decorator_list", None)
    first = (decorators[0] if decorators else statement).lineno
    return range(first, (statement.end_lineno or first) + 1)


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def expression(text: str) -> ast.expr | None:
    """None if the text is not one."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text.strip(), mode="eval").body
    except _UNPARSABLE:
        return None


def common_ends(before: Sequence[str], after: Sequence[str]) -> tuple[int, int]:
    """How many lines are the same at the start, and how many more at the end."""
    shorter = min(len(before), len(after))
    head = next((i for i in range(shorter) if before[i] != after[i]), shorter)
    return head, next((i for i in range(shorter - head) if before[~i] != after[~i]), shorter - head)


def parse_edited(
    tree: ast.Module, indices: dict[ast.stmt, Index], before: Sequence[str], after: Sequence[str]
) -> ast.Module | None:
    """The tree of `after`, made with the statements of `tree` that the edit left alone.

    Those below the edit are renumbered, which spoils `tree`. None if the edited part does not
    parse on its own, and then nothing is changed.
    """
    head, tail = common_ends(before, after)
    starts = {i: lines_of(s).start for i, s in enumerate(tree.body) if _begins_its_line(s, before)}
    first = max((i for i, line in starts.items() if line <= head), default=None)
    rest = min((i for i, line in starts.items() if line > len(before) - tail), default=None)
    growth = len(after) - len(before)
    above = 0 if first is None else starts[first] - 1
    end = len(after) if rest is None else starts[rest] - 1 + growth
    try:
        middle = parse("\n" * above + "\n".join(after[above:end]) + ("" if rest is None else "\n"))
    except _UNPARSABLE:
        return None
    below = [] if rest is None else tree.body[rest:]
    for statement in below if growth else ():
        (indices.get(statement) or Index(statement)).shift(growth)
    return ast.Module([*tree.body[: first or 0], *middle.body, *below], [])


def _begins_its_line(statement: ast.stmt, lines: Sequence[str]) -> bool:
    start = lines_of(statement).start
    follows_backslash = start > 1 and lines[start - 2].endswith("\\")
    is_whole = start == statement.lineno or lines[start - 1].startswith("@")
    return statement.col_offset == 0 and is_whole and not follows_backslash


@functools.cache
def _child_fields(fields: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(field for field in fields if field not in _LEAF_FIELDS)


@functools.cache
def _block_fields(fields: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f for f in fields if f in ("body", "orelse", "handlers", "finalbody", "cases"))
