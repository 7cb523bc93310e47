"""The arrays that each line made in a dry run, for hover."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from jaxlint.analyses.certainty import entry_of, guess_behind
from jaxlint.graph import Graph, Op
from jaxlint.shared.phrases import first_and_more
from jaxlint.shared.record import ArrayType, Frame, Record
from jaxlint.shared.units import format_bytes

MOST_TYPES = 3
LONGEST_CODE = 48


class Shapes:
    def __init__(self, records: Iterable[Record]) -> None:
        self._ops: defaultdict[tuple[str, int], list[Op]] = defaultdict(list)
        for record in records:
            for op in Graph(record).ops:
                is_forward = op.has_own_frame and not (op.backward or op.recomputed)
                is_real = is_forward and entry_of(record, op).evidence != "inferred"
                if is_real and not guess_behind(record, op):
                    self._ops[op.frames[0].path, op.frames[0].line].append(op)

    def describe(self, path: str, line: int, text: str, markdown: bool) -> str | None:
        """`text` is that of the line."""
        styled = _code_span if markdown else str
        by_expression: defaultdict[Frame, list[Op]] = defaultdict(list)
        for op in self._ops.get((path, line), ()):
            by_expression[op.frames[0]].append(op)
        rows = [
            f"- {styled(_code(frame, text))}: {_listed(types, styled)}"
            for frame in sorted(by_expression, key=lambda f: (f.end_line, f.end_column, -f.column))
            if (types := _results(by_expression[frame]))
        ]
        if rows and not all(op.eager for ops in by_expression.values() for op in ops):
            rows.append("\nThis is compiled, so XLA may fuse an array away.")
        return "\n".join(rows) or None


def _results(ops: list[Op]) -> list[ArrayType]:
    """What an expression's equations leave, largest first."""
    within = set(ops)
    outermost = [op for op in ops if within.isdisjoint(op.enclosing())]
    used = {value for op in outermost for value in op.inputs}
    types = {value.type for op in outermost for value in op.outputs if value not in used}
    return sorted(types, key=lambda kind: (-kind.nbytes, str(kind)))


def _listed(types: list[ArrayType], styled: Callable[[str], str]) -> str:
    return first_and_more([f"{styled(str(t))} {format_bytes(t.nbytes)}" for t in types], MOST_TYPES)


def _code(frame: Frame, text: str) -> str:
    end = frame.end_column if frame.end_line == frame.line and frame.end_column else None
    code = text.encode()[frame.column : end].decode(errors="ignore").strip()
    if len(code) > LONGEST_CODE:
        code = f"{code[: LONGEST_CODE - 12]}\N{HORIZONTAL ELLIPSIS}{code[-11:]}"
    return code


def _code_span(code: str) -> str:
    # A longer fence than any run of backticks in it keeps the code from being read as Markdown.
    fence = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence} {code} {fence}" if "`" in code else f"`{code}`"
