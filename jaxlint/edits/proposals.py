"""What a rule's `propose` is given, and what it yields."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jaxlint.edits.edit import Edit
from jaxlint.edits.proofs.program import Program
from jaxlint.findings import Finding, Location
from jaxlint.source import flow, scopes
from jaxlint.source.callables import Callee, Expression, Resolver
from jaxlint.source.file import SourceFile, is_on_self


@dataclass(frozen=True)
class Fix:
    title: str
    edit: Edit
    # How it may change what the program does. A fix with no risk is safe, for every caller and
    # flag: see `jaxlint.edits.proofs`.
    risk: str | None = None
    # What the finding's bytes are bytes of, for reporting the saving.
    saves: str = ""
    # What it gains besides bytes.
    gain: str | None = None
    # It may cost memory, so the re-check compiles the programs and compares their peak.
    moves_peak: bool = False
    # Other dtypes are the purpose of the fix, so the re-check compares only shapes.
    changes_dtypes: bool = False
    # It computes the same result by other steps, so the types on its own lines are not compared.
    changes_steps: bool = False


@dataclass(frozen=True)
class Choices:
    """What the code may have been meant to say, where only its author knows."""

    options: tuple[str, ...]


Proposal = Fix | Choices


@dataclass(frozen=True)
class Subject:
    """A finding, in the file as it now stands."""

    finding: Finding
    source: SourceFile
    resolver: Resolver
    # Lists the project's files, among which are this one's other callers.
    list_project: Callable[[], Iterable[Path]] = tuple

    @cached_property
    def program(self) -> Program:
        return Program(self.source, self.resolver, self.list_project)

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.finding.facts

    @cached_property
    def node(self) -> ast.expr | ast.stmt | None:
        return self.node_at(self.finding.location)

    @property
    def call(self) -> ast.Call | None:
        return self.node if isinstance(self.node, ast.Call) else None

    def node_at(self, location: Location) -> ast.expr | ast.stmt | None:
        """The expression at a place in this file, or else the statement."""
        source = self.source
        if location.path != source.display_path:
            return None
        line, end_line = (
            line_in_text(source, location.cell, n) for n in (location.line, location.end_line)
        )
        start = line, len(source.lines[line - 1][: location.column - 1].encode())
        end = end_line, len(source.lines[end_line - 1][: location.end_column - 1].encode())
        # Python starts a method call that spans lines at the method's name.
        found = [
            node
            for node in source.parents
            if isinstance(node, ast.expr | ast.stmt)
            and (node.end_lineno, node.end_col_offset) == end
            and (node.lineno, node.col_offset) <= start
        ]
        return max(
            found, key=lambda n: (n.lineno, n.col_offset, isinstance(n, ast.expr)), default=None
        )

    def resolve(self, node: ast.AST) -> Callee | None:
        return self.resolver.resolve(Expression(self.source, node))

    def kind_of(self, transformation: ast.AST) -> str:
        return self.resolver.kind_of(Expression(self.source, transformation))

    def value_of(self, node: ast.AST) -> ast.AST:
        """The one expression or definition in this file that a name stands for, or else `node`."""
        if isinstance(node, ast.Name):
            value = self.resolver.value_of(Expression(self.source, node), node)
            if value and value.source is self.source and value.node in self.source.parents:
                return value.node
        return node

    def is_data(self, name: ast.Name) -> bool:
        """Whether a variable may hold arrays: it is no import, definition or plain literal."""
        bound = scopes.bindings_of(self.source, name)
        is_literal = isinstance(self.value_of(name), ast.Constant | ast.Lambda | ast.Tuple)
        is_variable = all(isinstance(node, ast.Name | ast.arg) for node in bound)
        return is_variable and not is_literal and name.id != "self"

    def definition_of(self, node: ast.AST) -> ast.Call | ast.FunctionDef | None:
        """The call or the `def` that a name or `self.name` is bound to, if there is just one."""
        found = self.value_of(node)
        if is_on_self(node) and (owner := scopes.class_around(self.source, node)):
            values = flow.attribute_values(owner, node.attr)
            found = values[0] if len(values) == 1 else node
        return (
            found if found is not node and isinstance(found, ast.Call | ast.FunctionDef) else None
        )


def risk_if(doubt: str | None, risk: str) -> str | None:
    """The risk of a fix whose proof left a doubt, with that doubt as the reason."""
    return f"{risk}: {doubt}" if doubt else None


def line_in_text(source: SourceFile, cell: int | None, line: int) -> int:
    """Where a line of a notebook's cell is in the text of all the cells."""
    cells = source.notebook.cells if source.notebook else ()
    return line + next((c.lines.start - 1 for c in cells if c.number == cell), 0)
