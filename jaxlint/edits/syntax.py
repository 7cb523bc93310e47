"""Carry out an `Edit` with libcst, on a file's text or on each of a notebook's cells."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import libcst as cst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

from jaxlint.edits import layout
from jaxlint.edits.edit import PLACEHOLDER, CannotEdit, Edit, Step
from jaxlint.source.file import SourceFile

_Span = tuple[int, int, int, int]


@dataclass(frozen=True)
class Rewritten:
    """Some lines of a source's text, as libcst prints them before the edit and after it.

    Blank lines at the end are left out.
    """

    lines: range
    before: list[str]
    after: list[str]


def apply(edit: Edit) -> Iterator[Rewritten]:
    source = edit.source
    steps: defaultdict[range, defaultdict[cst.CSTNode, list[Step]]]
    steps = defaultdict(lambda: defaultdict(list))
    try:
        for step in edit.steps:
            whole_line = step.action in ("insert_before", "insert_after", "take", "put_before")
            lines, node = _find(source, step.node, whole_line)
            steps[lines][node].append(step)
        kept = [(_find(source, node, False)[1], is_operand) for node, is_operand in edit.kept]
        for lines, of_node in steps.items():
            module = _parse(text := _text(source, lines)).module
            if module.code.count("\n") != text.count("\n"):
                raise CannotEdit("libcst does not keep this file's lines")
            edited = module.visit(_Transformer(module, of_node, kept))
            yield Rewritten(lines, module.code.split("\n")[:-1], edited.code.split("\n")[:-1])
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise CannotEdit(f"libcst cannot rewrite this code ({reason})") from error


class _Parsed:
    def __init__(self, text: str) -> None:
        self.module = cst.parse_module(text)
        positions = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        self.expressions: dict[_Span, cst.CSTNode] = {}
        self.statements: dict[tuple[int, int], cst.CSTNode] = {}
        self.whole_lines: dict[tuple[int, int], cst.CSTNode] = {}
        for node, place in positions.items():
            if isinstance(node, cst.Tuple | cst.GeneratorExp) and node.lpar:
                # `ast` counts the parentheses of these two.
                start, end = positions[node.lpar[-1]].start, positions[node.rpar[0]].end
                self.expressions[(*_pair(start), *_pair(end))] = node
            elif isinstance(node, cst.BaseExpression):
                self.expressions[(*_pair(place.start), *_pair(place.end))] = node
            elif isinstance(node, cst.BaseSmallStatement):
                self.statements[_pair(place.start)] = node
            elif isinstance(node, cst.BaseCompoundStatement):
                self.statements[_pair(place.start)] = self.whole_lines[_pair(place.start)] = node
            elif isinstance(node, cst.SimpleStatementLine):
                # In a notebook, `%time f()` is read as `0; f()`.
                real = [s for s in node.body if not _is_number(s)] or node.body
                if len(real) == 1 or isinstance(real[0], cst.Import | cst.ImportFrom):
                    self.whole_lines[_pair(positions[real[0]].start)] = node


_parse = functools.lru_cache(maxsize=8)(_Parsed)


def _pair(position: CodePosition) -> tuple[int, int]:
    return position.line, position.column


def _is_number(statement: cst.BaseSmallStatement) -> bool:
    return isinstance(statement, cst.Expr) and isinstance(statement.value, cst.Integer)


def _text(source: SourceFile, lines: range) -> str:
    return "\n".join(source.lines[lines.start - 1 : lines.stop - 1]).rstrip() + "\n"


def _find(source: SourceFile, node: ast.AST, whole_line: bool) -> tuple[range, cst.CSTNode]:
    place = source.locate(source.frame_of(node))
    cell = source.notebook.cell_at(source.frame_of(node).line) if source.notebook else None
    lines = cell.lines if cell else range(1, len(source.lines) + 1)
    parsed, start = _parse(_text(source, lines)), (place.line, place.column - 1)
    if isinstance(node, ast.expr):
        found = parsed.expressions.get((*start, place.end_line, place.end_column - 1))
    else:
        found = (parsed.whole_lines if whole_line else parsed.statements).get(start)
    if found is None:
        raise CannotEdit(f"the layout of line {place.line} leaves no place for the change")
    return lines, found


class _Transformer(cst.CSTTransformer):
    def __init__(
        self,
        module: cst.Module,
        steps: dict[cst.CSTNode, list[Step]],
        kept: Sequence[tuple[cst.CSTNode, bool]],
    ) -> None:
        self._module, self._steps, self._kept = module, steps, kept
        # Each kept expression with the changes inside it, once the walk has passed it.
        self._inside_done: dict[cst.CSTNode, cst.CSTNode] = {node: node for node, _ in kept}

        self._taken: list[cst.BaseStatement] = []

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if isinstance(original_node, cst.IndentedBlock) and any(
            step.action == "take" for step in self._steps.get(original_node.body[0], ())
        ):
            return layout.without_gap_at_top(updated_node)
        if original_node in self._inside_done:
            self._inside_done[original_node] = updated_node
        before: list[cst.BaseStatement] = []
        after: list[cst.BaseStatement] = []
        steps = self._steps.get(original_node, ())
        for step in steps:
            if step.action == "put_before":
                before.append(self._taken.pop())
            elif step.action in ("insert_before", "insert_after"):
                new = self._code(cst.parse_statement, step.code)
                (before if step.action == "insert_before" else after).append(new)
            elif step.action != "take":
                updated_node = self._changed(updated_node, step, original_node)
        if any(step.action == "take" for step in steps):
            self._taken.append(updated_node)
            return cst.RemoveFromParent()
        if not (before or after):
            return updated_node
        is_top_level = any(original_node is statement for statement in self._module.body)
        return cst.FlattenSentinel(layout.spaced(before, updated_node, after, is_top_level))

    def _changed(self, node: Any, step: Step, original: cst.CSTNode) -> Any:
        match step.action:
            case "replace" if isinstance(node, cst.BaseExpression):
                # Its parentheses stay where they are, round the new expression.
                if original in self._inside_done and not isinstance(node, layout.NEED_PARENTHESES):
                    self._inside_done[original] = node.with_changes(lpar=(), rpar=())
                new = self._code(cst.parse_expression, step.code)
                if not isinstance(node, layout.NEED_PARENTHESES):
                    new = new.with_changes(
                        lpar=[*node.lpar, *new.lpar], rpar=[*new.rpar, *node.rpar]
                    )
                return new
            case "replace":
                (new,) = self._code(cst.parse_statement, step.code).body
                return new.with_changes(semicolon=node.semicolon)
            case "decorate":
                decorator = cst.Decorator(self._code(cst.parse_expression, step.code))
                decorators = list(node.decorators)
                decorators.insert(step.index, decorator)
                return node.with_changes(decorators=decorators)
            case "undecorate":
                return layout.without_decorator(node, step.index)
            case "add_argument":
                (argument,) = self._code(cst.parse_expression, f"f({step.code})").args
                return layout.with_argument(node, argument)
            case "remove_argument":
                return layout.without_argument(node, step.index)
            case "rename_keyword":
                return node.with_deep_changes(node.args[step.index].keyword, value=step.code)
            case "add_parameter":
                return layout.with_parameter(node, step.code, is_keyword=bool(step.index))
            case _:
                return node.with_changes(name=cst.Name(step.code))

    def _code(self, parse: Callable[[str], cst.CSTNode], code: str) -> Any:
        return parse(code).visit(_Filler(self._quoted))

    def _quoted(self, number: int) -> cst.CSTNode:
        original, is_operand = self._kept[number]
        node: Any = self._inside_done[original]
        if (is_operand or isinstance(node, layout.NEED_PARENTHESES)) and not node.lpar:
            node = node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        clone: cst.CSTNode = node.deep_clone()
        return clone


class _Filler(cst.CSTTransformer):
    def __init__(self, quoted: Callable[[int], cst.CSTNode]) -> None:
        self._quoted = quoted

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> Any:
        number = updated_node.value.removeprefix(PLACEHOLDER)
        return self._quoted(int(number)) if number.isdigit() else updated_node
