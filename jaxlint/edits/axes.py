"""What an accidental broadcast of a column against a row may have been meant to be."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxlint.edits.edit import needs_parentheses
from jaxlint.edits.proposals import Choices, Subject

_LABEL = "shape "


def ways_to_align(subject: Subject) -> Iterator[Choices]:
    """For a finding that labels two operands, each as in "shape (8, 1)"."""
    operands = [
        (f"({ast.unparse(node)})" if needs_parentheses(node) else ast.unparse(node), shape)
        for related in subject.finding.related
        if related.message.startswith(_LABEL) and (node := subject.node_at(related.location))
        for shape in [ast.literal_eval(related.message.removeprefix(_LABEL))]
    ]
    if len(operands) != 2:
        return
    (row, row_shape), (column, column_shape) = sorted(operands, key=lambda o: o[1][-1:] == (1,))
    if len(row_shape) == len(column_shape):
        options = [
            f"to pair the elements, write `{row}.mT` or `{column}.mT`",
            f"to keep the table of all pairs, write `{column}[..., 0][..., None]`",
        ]
    else:
        options = [
            f"to pair the elements in a flat result, write `{column}[..., 0]`",
            f"to pair them in a column, write `{row}[..., None]`",
            f"to keep the table of all pairs, write `{row}[..., None, :]`",
        ]
    yield Choices(tuple(options))
