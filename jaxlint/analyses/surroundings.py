"""The syntax at and around a frame of a trace."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from jaxlint.shared.record import Frame
from jaxlint.source.callables import Callee, Expression, Resolver
from jaxlint.source.file import Function, SourceFile, last_name
from jaxlint.source.sources import Sources
from jaxlint.source.syntax import Loop

LONGEST_QUOTE = 40

_Span = tuple[int, int, int | None, int | None]
_spans: WeakKeyDictionary[SourceFile, dict[_Span, ast.expr | ast.stmt]] = WeakKeyDictionary()


def syntax_at(sources: Sources, frame: Frame) -> ast.expr | ast.stmt | None:
    """The expression or statement that a frame is running."""
    source = sources[frame.path]
    if source not in _spans:
        nodes = (node for node in source.parents if isinstance(node, ast.expr | ast.stmt))
        _spans[source] = {
            (n.lineno, n.col_offset, n.end_lineno, n.end_col_offset): n for n in nodes
        }
    span = (frame.line, frame.column, frame.end_line, frame.end_column)
    return _spans[source].get(span) or source.expression_at(frame)


def text_at(sources: Sources, frame: Frame) -> str:
    """The expression at a frame. Empty for a whole statement."""
    node = syntax_at(sources, frame)
    return ast.unparse(node) if isinstance(node, ast.expr) else ""


def narrowed(sources: Sources, frame: Frame) -> Frame:
    """Some Pythons give a truth test the position of its whole statement."""
    node = syntax_at(sources, frame)
    if isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert):
        return sources[frame.path].frame_of(node.test)
    return frame


def outwards(sources: Sources, frame: Frame) -> Iterator[ast.AST]:
    """The node at a frame and those around it, up to but not including its function."""
    if (node := syntax_at(sources, frame)) is not None:
        yield node
        for outer in sources[frame.path].enclosing(node):
            if isinstance(outer, Function | ast.Module):
                break
            yield outer


def statement_at(sources: Sources, frame: Frame) -> ast.stmt | None:
    """None in the body of a lambda."""
    return next((node for node in outwards(sources, frame) if isinstance(node, ast.stmt)), None)


def loops_around(sources: Sources, frame: Frame) -> list[Loop]:
    """The loops of the frame's own function that repeat it, innermost first."""
    path = list(outwards(sources, frame))
    loops = sources[frame.path].loops_around(path[0]) if path else []
    return [loop for loop in loops if iterable_of(loop) not in path]


def is_in_header(sources: Sources, frame: Frame, loop: Loop) -> bool:
    """Whether a frame is fetching the loop's next item, or taking a generator's as `sum` does."""
    path = list(outwards(sources, frame))
    taker = sources[frame.path].parents.get(loop) if isinstance(loop, ast.GeneratorExp) else loop
    return path[:1] in ([loop], [taker]) or iterable_of(loop) in path


def iterable_of(loop: Loop) -> ast.expr | None:
    if isinstance(loop, ast.While):
        return None
    return loop.iter if isinstance(loop, ast.For | ast.AsyncFor) else loop.generators[0].iter


def uses_counter(loop: ast.For | ast.comprehension, node: ast.AST) -> bool:
    counters = {name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name)}
    return any(isinstance(name, ast.Name) and name.id in counters for name in ast.walk(node))


def callee_at(sources: Sources, frame: Frame) -> str | None:
    """The last part of the name of what a frame is calling, as its library spells it."""
    node = syntax_at(sources, frame)
    if not isinstance(node, ast.Call):
        return None
    imported = sources[frame.path].qualified_name(node.func)
    return imported.rpartition(".")[2] if imported else last_name(node.func)


def resolved_callee_at(sources: Sources, frame: Frame) -> Callee | None:
    """What a frame is calling, with the transformations around it."""
    source, call = sources[frame.path], syntax_at(sources, frame)
    if not isinstance(call, ast.Call):
        return None
    resolver = Resolver(sources, sources.package_root(source.path))
    return resolver.resolve(Expression(source, call.func))


def quote(node: ast.AST | None, otherwise: str) -> str:
    """An expression in backquotes, if it is short enough for a message."""
    text = ast.unparse(node) if isinstance(node, ast.expr) else ""
    return f"`{text}`" if 0 < len(text) <= LONGEST_QUOTE else otherwise
