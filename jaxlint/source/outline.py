"""A file's code apart from its comments and layout, to tell what an edit changed and what moved.

An outline holds digests and positions, and none of the text.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from jaxlint.shared.dependencies import digest
from jaxlint.shared.record import Frame
from jaxlint.source.file import SourceFile

_Point = tuple[int, int]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Part:
    """The body of an outermost function, or all the rest: the top level, signatures included."""

    digest: str
    first_line: int
    last_line: int
    # For each node in turn, the line and column of its start, and those of its end.
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Outline:
    top_level: Part
    functions: tuple[Part, ...]
    docstrings: str


def outline_of(source: SourceFile) -> Outline | None:
    """None if Python would not load the file."""
    if source.problem or any(source.syntax_errors()):
        return None
    tree, functions = source.tree, list[Any]()
    cells = [
        (sum(statement.lineno in cell.lines for statement in tree.body), cell.expects_error)
        for cell in (source.notebook.cells if source.notebook else ())
    ]
    top_level = _part([*tree.body, [cell for cell in cells if cell[0]]], 0, 0, functions)
    bodies = (_part(f.body, f.lineno, f.end_lineno) for f in functions)
    docstrings = [ast.get_docstring(function, clean=False) for function in functions]
    return Outline(top_level, tuple(bodies), digest(repr(docstrings)))


def compiles(source: SourceFile) -> bool:
    """A tree may hold what only the compiler rejects, such as a `break` outside a loop."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if source.notebook else 0
    try:
        compile(source.tree, str(source.path), "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def _part(nodes: list[Any], first: int, last: int, functions: list[Any] | None = None) -> Part:
    """With `functions`, those are put there, and their bodies are left out."""
    tokens: list[object] = []
    positions: list[int] = []
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            tokens.append(len(node))
            pending += node
            continue
        if not isinstance(node, ast.AST):
            tokens.append(node)
            continue
        fields = vars(node)
        tokens.append(type(node).__name__)
        if "end_lineno" in fields:
            end = fields["end_lineno"], fields["end_col_offset"]
            positions += (fields["lineno"], fields["col_offset"], *end)
            # Python places an attribute that is on a later line, and its call, at its name.
            if isinstance(node, ast.Attribute) and node.lineno != end[0]:
                tokens.append("on a later line")
                positions += (end[0], end[1] - len(node.attr), *end)
        left_out = "kind"
        if functions is not None and isinstance(node, _FUNCTIONS):
            functions.append(node)
            # Calling a generator runs none of its body, and that is a fact about the body.
            tokens.append(any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(node)))
            left_out = "body"
        pending += (fields.get(name) for name in node._fields if name != left_out)
    return Part(digest(repr(tokens)), first, last, tuple(positions))


class Edit:
    """From one outline of a file to another."""

    def __init__(self, before: Outline, after: Outline) -> None:
        self._before, self._after = before, after
        self._functions = list(zip(before.functions, after.functions, strict=False))

    def spares(self, lines_run: Collection[int], docstrings: bool) -> bool:
        """Whether it leaves alone the top level, and the functions around these lines."""
        before, after = self._before, self._after
        changed = (old for old, new in self._functions if old.digest != new.digest)
        return (
            before.top_level.digest == after.top_level.digest
            and not (docstrings and before.docstrings != after.docstrings)
            and not any(f.first_line <= line <= f.last_line for f in changed for line in lines_run)
        )

    def only_moves_lines(self) -> bool:
        """Whether the code is the same, line for line, as after an edit to comments."""
        if not self.spares((), docstrings=True):
            return False
        if any(old.digest != new.digest for old, new in self._functions):
            return False
        moves = {(line, *shift) for line, shifts in self._shifts.items() for shift in shifts}
        is_one_to_one = len(moves) == len(self._shifts) == len({new for _, new, _ in moves})
        return is_one_to_one and not any(sideways for _, _, sideways in moves)

    def frame(self, frame: Frame) -> Frame:
        """Where it is now. Raises `LookupError` if that is not certain."""
        starts, ends = self._points
        start, end = (frame.line, frame.column), (frame.end_line, frame.end_column)
        # One that is no node, such as a whole line, moves only with all that is on its lines.
        line, column = _only(starts.get(start) or {self._shifted(start)})
        last = _only(ends.get(end) or {self._shifted(end)}) if end != start else (line, column)
        return replace(frame, line=line, column=column, end_line=last[0], end_column=last[1])

    def lines(self, line: int) -> set[int]:
        """Those that now hold the code of a line."""
        return {new for new, _ in self._shifts.get(line, ())}

    def line(self, line: int) -> int:
        return self._shifted((line, 0))[0]

    def _shifted(self, point: _Point) -> _Point:
        line, sideways = _only(self._shifts.get(point[0], set()))
        if sideways:
            raise LookupError(point)
        return line, point[1]

    @cached_property
    def _shifts(self) -> dict[int, set[_Point]]:
        """By line, the new line of each point on it, and how far sideways that went."""
        shifts: dict[int, set[_Point]] = defaultdict(set)
        for points in self._points:
            for (line, column), now in points.items():
                shifts[line].update((new[0], new[1] - column) for new in now)
        return shifts

    @cached_property
    def _points(self) -> tuple[dict[_Point, set[_Point]], dict[_Point, set[_Point]]]:
        starts, ends = defaultdict(set), defaultdict(set)
        for old, new in [(self._before.top_level, self._after.top_level), *self._functions]:
            for was, now in zip(_spans(old), _spans(new), strict=False):
                if old.digest == new.digest:
                    starts[was[0]].add(now[0])
                    ends[was[1]].add(now[1])
        return starts, ends


def _spans(part: Part) -> Iterator[tuple[_Point, _Point]]:
    numbers = part.positions
    for n in range(0, len(numbers), 4):
        yield (numbers[n], numbers[n + 1]), (numbers[n + 2], numbers[n + 3])


def _only(points: set[_Point]) -> _Point:
    if len(points) != 1:
        raise LookupError(points)
    return next(iter(points))
