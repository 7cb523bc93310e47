"""A source file: its text, and its syntax tree with the links that `ast` leaves out."""

from __future__ import annotations

import ast
import codecs
import fnmatch
import importlib.util
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeGuard, TypeVar

from jaxlint.files import display_path
from jaxlint.findings import Location
from jaxlint.shared import limits
from jaxlint.shared.limits import PastLimit
from jaxlint.shared.notebook import Notebook, read_notebook
from jaxlint.shared.record import Frame
from jaxlint.shared.units import format_bytes
from jaxlint.source import syntax

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_TEST_FILES = ("test_*.py", "*_test.py", "conftest.py")
_TOO_DEEP = f"its code is nested more than {limits.DEEPEST_NESTING:,} deep"
_Node = TypeVar("_Node", bound=ast.AST)


class SourceFile:
    """If the file cannot be read or parsed, `problem` says why and the tree is empty."""

    def __init__(
        self,
        path: Path,
        content: bytes | OSError | PastLimit,
        earlier: SourceFile | None = None,
        parse: Callable[[str], ast.Module] = syntax.parse,
    ) -> None:
        """`earlier` is another text of the same file. Its tree may be taken apart for this one."""
        self.path, self.content = path, content
        self.text = ""
        self._tree: ast.Module | None = ast.Module([], [])
        self._parse = parse
        self.problem: OSError | SyntaxError | PastLimit | None = None
        self.notebook: Notebook | None = None
        self._indices: dict[ast.stmt, syntax.Index] = {}
        self._by_type: dict[type, list[Any]] = {}
        try:
            if not isinstance(content, bytes):
                raise content
            if is_notebook(path):
                self.notebook = read_notebook(content, parse)
                check_size(len(self.notebook.text), limits.LARGEST_SOURCE, "its code")
                self.text = self.notebook.text
            else:
                self.text = _decode(content)
            self._tree = (earlier and self._edited_from(earlier)) or parse(self.text)
        except (OSError, SyntaxError, PastLimit) as error:
            self.problem = error
        except ValueError as error:
            self.problem = SyntaxError(str(error))
        except (RecursionError, MemoryError):
            self.problem = PastLimit(_TOO_DEEP)

    @property
    def tree(self) -> ast.Module:
        if self._tree is None:
            self._tree = self._parse(self.text)
        return self._tree

    def shed_tree(self) -> None:
        """Free a tree that may not be needed again, unless its nodes have been handed out."""
        if not (self._indices or self.problem):
            self._tree = None
            vars(self).pop("_statements", None)

    @cached_property
    def is_test(self) -> bool:
        if not any(fnmatch.fnmatch(self.path.name, pattern) for pattern in _TEST_FILES):
            return False
        return self.path.name == "conftest.py" or any(
            isinstance(node, ast.FunctionDef) and node.name.startswith(("test", "pytest_"))
            for statement in self.tree.body
            for node in (statement.body if isinstance(statement, ast.ClassDef) else [statement])
        )

    def check_nesting(self) -> None:
        """Refuse a tree that the analyses, which recurse, could not follow. This walks it."""
        if any(self._index(s).depth > limits.DEEPEST_NESTING for s in self.tree.body):
            self.problem = PastLimit(_TOO_DEEP)

    def _edited_from(self, earlier: SourceFile) -> ast.Module | None:
        indices = earlier._indices
        tree = syntax.parse_edited(earlier.tree, indices, earlier.lines, self.lines)
        self._indices = {s: indices[s] for s in tree.body if s in indices} if tree else {}
        return tree

    @cached_property
    def display_path(self) -> str:
        return display_path(self.path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")  # `splitlines` also breaks at form feeds, and Python does not.

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """Of every node but the module, operators and contexts."""
        parents: dict[ast.AST, ast.AST] = dict.fromkeys(self.tree.body, self.tree)
        for statement in self.tree.body:
            parents.update(self._index(statement).parents)
        return parents

    def nodes(self, *kinds: type[_Node]) -> list[_Node]:
        """The nodes of exactly these types. The tree is walked once for all who ask."""
        for kind in kinds:
            if kind not in self._by_type:
                found = (
                    self._index(statement).by_type.get(kind, ()) for statement in self.tree.body
                )
                self._by_type[kind] = list(itertools.chain.from_iterable(found))
        return [node for kind in kinds for node in self._by_type[kind]]

    def nodes_in(self, outer: ast.AST, *kinds: type[_Node]) -> list[_Node]:
        """Like `nodes`, for those under one node."""
        if outer is self.tree:
            return self.nodes(*kinds)
        top = [outer, *self.enclosing(outer)][-2]
        assert isinstance(top, ast.stmt)
        found = [node for kind in kinds for node in self._index(top).by_type.get(kind, ())]
        return [n for n in found if n is not outer and (top is outer or outer in self.enclosing(n))]

    @cached_property
    def names(self) -> dict[str, list[ast.Name]]:
        """By spelling, whatever their scopes."""
        found = defaultdict(list)
        for node in self.nodes(ast.Name):
            found[node.id].append(node)
        return dict(found)

    def functions_named(self, name: str | None) -> list[ast.FunctionDef]:
        return [function for function in self.nodes(ast.FunctionDef) if function.name == name]

    def methods_named(self, name: str | None) -> list[ast.FunctionDef]:
        return [f for f in self.functions_named(name) if isinstance(self.parents[f], ast.ClassDef)]

    def calls_of(self, *names: str) -> list[ast.Call]:
        """The calls of functions and methods with these last names, whatever their aliases."""
        return [call for name in names for call in self._calls_by_name.get(name, ())]

    @cached_property
    def _calls_by_name(self) -> dict[str | None, list[ast.Call]]:
        found: defaultdict[str | None, list[ast.Call]] = defaultdict(list)
        for call in self.nodes(ast.Call):
            function = call.func
            if type(function) is ast.Attribute:
                found[function.attr].append(call)
            elif type(function) is ast.Name:
                found[self.aliases.get(function.id, function.id).rpartition(".")[2]].append(call)
        return found

    def _index(self, statement: ast.stmt) -> syntax.Index:
        if statement not in self._indices:
            self._indices[statement] = syntax.Index(statement)
        return self._indices[statement]

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        return [s for s in self._statements if isinstance(s, (ast.Import, ast.ImportFrom))]

    @cached_property
    def _statements(self) -> list[ast.AST]:
        return list(syntax.statements(self.tree))

    @cached_property
    def aliases(self) -> dict[str, str]:
        """What each imported name stands for."""
        found = (syntax.imported(s, alias) for s in self.imports for alias in s.names)
        return {each.name: each.meaning for each in found}

    def qualified_name(self, node: ast.AST) -> str | None:
        """`np.where` as `jax.numpy.where`, if that is what `np` was imported as."""
        if isinstance(node, ast.Attribute):
            owner = self.qualified_name(node.value)
            return f"{owner}.{node.attr}" if owner else None
        return self.aliases.get(node.id) if isinstance(node, ast.Name) else None

    def call_of(self, callee: ast.AST) -> ast.Call | None:
        """The call that an expression is the function of."""
        call = self.parents[callee]
        return call if isinstance(call, ast.Call) and call.func is callee else None

    def is_partial(self, call: ast.Call) -> bool:
        return self.qualified_name(call.func) == "functools.partial"

    def applied_by(self, call: ast.Call) -> ast.expr:
        """The `jax.jit` of `jax.jit(...)` and of `partial(jax.jit, ...)`."""
        return call.args[0] if call.args and self.is_partial(call) else call.func

    def call_at(self, frame: Frame) -> ast.Call | None:
        expression = self.expression_at(frame)
        return expression if isinstance(expression, ast.Call) else None

    def expression_at(self, frame: Frame) -> ast.expr | None:
        """The call or subscript that a frame is running."""
        # By its end: Python starts a method call that spans lines at the method's name.
        return self._by_end.get((frame.end_line, frame.end_column))

    @cached_property
    def _by_end(self) -> dict[tuple[int | None, int | None], ast.expr]:
        nodes: list[ast.expr] = self.nodes(ast.Call, ast.Subscript)
        return {(node.end_lineno, node.end_col_offset): node for node in nodes}

    def enclosing(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def loops_around(self, node: ast.AST) -> list[syntax.Loop]:
        """Those of its own function, innermost first. A loop's header is part of it."""
        own = itertools.takewhile(lambda n: not isinstance(n, Function), self.enclosing(node))
        return [outer for outer in own if isinstance(outer, syntax.Loop)]

    def frame_of(self, node: ast.AST) -> Frame:
        assert isinstance(node, ast.expr | ast.stmt)
        end = (node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Frame(str(self.path), node.lineno, node.col_offset, *end)

    def locate(self, frame: Frame) -> Location:
        start = self._column(frame.line, frame.column)
        end = self._column(frame.end_line, frame.end_column)
        cell = self.notebook.cell_at(frame.line) if self.notebook else None
        above = cell.lines.start - 1 if cell else 0
        lines = (frame.line - above, frame.end_line - above)
        return Location(
            self.display_path, lines[0], start, lines[1], end, cell.number if cell else None
        )

    def lines_as_written(self, cell: int | None) -> Sequence[str]:
        cells = self.notebook.cells if self.notebook else ()
        return next((c.written for c in cells if c.number == cell), self.lines)

    def syntax_errors(self) -> Iterator[tuple[SyntaxError, int | None]]:
        """Each with its cell. The rest of a notebook is still checked."""
        if isinstance(self.problem, SyntaxError):
            yield self.problem, None
        for cell in self.notebook.cells if self.notebook else ():
            if cell.problem and not cell.expects_error:
                yield cell.problem, cell.number

    def definitions_around(self, line: int) -> list[ast.FunctionDef | ast.ClassDef]:
        """Outermost first."""
        return [definition for definition, lines in self._definitions if line in lines]

    @cached_property
    def _definitions(self) -> list[tuple[ast.FunctionDef | ast.ClassDef, range]]:
        found = (s for s in self._statements if isinstance(s, (ast.FunctionDef, ast.ClassDef)))
        return [(definition, syntax.lines_of(definition)) for definition in found]

    def span_of_function_at(self, line: int) -> range:
        """The lines of the innermost `def` around a line, or else of its top-level statement."""
        defs = (node for node in self.definitions_around(line) if isinstance(node, ast.FunctionDef))
        around = (span for span in map(syntax.lines_of, (*self.tree.body, *defs)) if line in span)
        return min(around, key=len, default=range(line, line + 1))

    def _column(self, line: int, offset: int) -> int:
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return len(text.encode()[:offset].decode(errors="ignore")) + 1


def last_name(node: ast.AST) -> str | None:
    """`where` for both `where` and `jnp.where`."""
    return getattr(node, "attr", None) or getattr(node, "id", None)


def is_on_self(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "self"


def root_name(node: ast.AST) -> ast.Name | None:
    """`a` for `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node if isinstance(node, ast.Name) else None


def is_notebook(path: str | Path) -> bool:
    return str(path).lower().endswith(".ipynb")


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise PastLimit(f"{what} is {format_bytes(size)}, and the limit is {format_bytes(limit)}")


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise SyntaxError("the file is saved as UTF-16, which Python cannot read")
    try:
        return importlib.util.decode_source(content)
    except UnicodeDecodeError as error:
        problem = SyntaxError(f"the file is not valid {error.encoding} and has no `coding:` line")
        problem.lineno = content.count(b"\n", 0, error.start) + 1
        raise problem from error
