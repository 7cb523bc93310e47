"""What an accidental broadcast of a column against a row may have been meant to be."""

from __future__ import annotations

import ast

from jaxlint.edits.edit import as_operand


def ways_to_align(operands: list[tuple[ast.AST, tuple[int, ...]]]) -> tuple[str, ...]:
    """`operands` are the two expressions, with their shapes."""
    (row, row_shape), (column, column_shape) = sorted(
        operands, key=lambda pair: (pair[1][-1:] == (1,), len(pair[1]))
    )
    as_row, as_column = as_operand(row), as_operand(column)
    if len(row_shape) == len(column_shape):
        return (
            f"to pair the elements, write `{as_row}.mT` or `{as_column}.mT`",
            f"to keep the table, make the axes plain: `{as_column}[..., 0][..., None]`",
        )
    return (
        f"to pair the elements in a flat result, write `{as_column}[..., 0]`",
        f"to pair them in a column, write `{as_row}[..., None]`",
        f"to keep the table of all pairs, write `{as_row}[..., None, :]`",
    )
