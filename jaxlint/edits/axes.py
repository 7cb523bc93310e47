"""What an accidental broadcast of a column against a row may have been meant to be."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxlint.analyses.broadcasts import stray_axis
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
    stray = stray_axis([shape for _, shape in operands]) if len(operands) == 2 else None
    if stray is None:
        return
    index, axis = stray
    (column, column_shape), (row, row_shape) = operands[index], operands[1 - index]
    if len(row_shape) == len(column_shape):
        flat = f"{column}.squeeze({axis})"
        options = [
            f"to pair the elements, write `{flat}`",
            f"to keep the table of all pairs, write `jnp.expand_dims({flat}, {axis})`",
        ]
    else:
        options = [
            f"to pair the elements without the unit axis, write `{column}.squeeze({axis})`",
            f"to pair them and keep it, write `jnp.expand_dims({row}, {axis})`",
            f"to keep the table of all pairs, write `{row}[None]`",
        ]
    yield Choices(tuple(options))
