"""Add and remove parts of libcst nodes, with the commas and blank lines that a person would."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import libcst as cst

NEED_PARENTHESES = (cst.Tuple, cst.GeneratorExp, cst.NamedExpr, cst.Yield)


def spaced(
    before: Sequence[Any], statement: Any, after: Sequence[Any], is_top_level: bool
) -> list[Any]:
    """A statement among new ones. The comments right above it stay right above it."""
    above = list(statement.leading_lines)
    # What is above an import heads them all, and `# %%` starts a cell.
    breaks = (
        i + 1
        for i, line in enumerate(above)
        if not line.comment or line.comment.value.startswith("# %%") or _is_import(statement)
    )
    split = max(breaks, default=0)
    statements = [*before, statement, *after]
    leading = [[line for line in s.leading_lines if line.comment] for s in statements]
    leading[len(before)] = above[split:]
    leading[0][:0] = above[:split]
    gap = [cst.EmptyLine(indent=False)] * (2 if is_top_level else 1)
    for index in range(1, len(statements)):
        if any(map(_is_definition, statements[index - 1 : index + 1])):
            leading[index][:0] = gap
    if before and _is_definition(before[0]) and is_top_level and not leading[0][1:]:
        leading[0] = [*gap, *(line for line in leading[0] if line.comment)]
    return [
        s.with_changes(leading_lines=lines) for s, lines in zip(statements, leading, strict=True)
    ]


def without_gap_at_top(block: Any) -> Any:
    first, *rest = block.body
    comments = [line for line in first.leading_lines if line.comment]
    return block.with_changes(body=[first.with_changes(leading_lines=comments), *rest])


def without_decorator(definition: cst.FunctionDef, index: int) -> cst.FunctionDef:
    """A comment on its line gets a line of its own."""
    decorators = list(definition.decorators)
    removed = decorators.pop(index)
    comment = removed.trailing_whitespace.comment
    comments = [*removed.leading_lines, *([cst.EmptyLine(comment=comment)] if comment else [])]
    return definition.with_changes(
        decorators=decorators, leading_lines=[*definition.leading_lines, *comments]
    )


def with_argument(call: cst.Call, argument: cst.Arg) -> cst.Call:
    arguments = list(call.args)
    if len(arguments) == 1 and isinstance(value := arguments[0].value, cst.GeneratorExp):
        parentheses = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}
        arguments[0] = arguments[0].with_changes(value=value.with_changes(**parentheses))
    return call.with_changes(args=_appended(arguments, argument, call.whitespace_before_args))


def without_argument(call: cst.Call, index: int) -> cst.Call:
    arguments = list(call.args)
    removed = arguments.pop(index)
    if arguments and index == len(arguments):
        arguments[-1] = arguments[-1].with_changes(
            comma=removed.comma, whitespace_after_arg=removed.whitespace_after_arg
        )
    return call.with_changes(args=arguments)


def with_parameter(function: Any, name: str, is_keyword: bool) -> Any:
    parameters, new = function.params, cst.Param(cst.Name(name))
    field = "kwonly_params" if is_keyword else "params"
    opening = getattr(function, "whitespace_before_params", None)
    extended = _appended(list(getattr(parameters, field)), new, opening)
    return function.with_changes(params=parameters.with_changes(**{field: extended}))


def _appended(items: list[Any], new: cst.Arg | cst.Param, opening: object) -> list[Any]:
    """`opening` is the space after the bracket, which shows how a list of lines is indented."""
    if not items:
        return [new]
    last = items[-1]
    field = "whitespace_after_arg" if isinstance(last, cst.Arg) else "whitespace_after_param"
    closing, nothing = getattr(last, field), cst.SimpleWhitespace("")
    comma = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
    if isinstance(last.comma, cst.Comma):
        ending = last.comma.whitespace_after if closing.empty else closing
        if isinstance(ending, cst.ParenthesizedWhitespace) and isinstance(
            opening, cst.ParenthesizedWhitespace
        ):
            # One to a line. A comment stays on the line that it was on.
            comma = cst.Comma(whitespace_after=ending.with_changes(last_line=opening.last_line))
            closing = ending.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
            new = new.with_changes(comma=cst.Comma())
        else:
            new = new.with_changes(comma=last.comma)
    last = last.with_changes(comma=comma, **{field: nothing})
    return [*items[:-1], last, new.with_changes(**{field: closing})]


def _is_import(statement: Any) -> bool:
    is_simple = isinstance(statement, cst.SimpleStatementLine)
    return is_simple and isinstance(statement.body[0], cst.Import | cst.ImportFrom)


def _is_definition(statement: object) -> bool:
    return isinstance(statement, cst.FunctionDef | cst.ClassDef)
