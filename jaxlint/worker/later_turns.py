"""Foresee the next turn of a loop that is unlike the latest, without running those in between.

Two turns that are alike say nothing of `step // 100`, of `if step % 100 == 0`, or of the
longer batches further down a list.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import itertools
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import jax
import numpy as np

from ..record import Frame
from .influence import REPORTERS
from .syntax import last_name, syntax_of

FURTHEST_SEEN = 10_000
_REPLAYABLE = (type(iter(range(0))), type(iter([0])), type(iter((0,))))
_OPERATIONS = (ast.BinOp, ast.BoolOp, ast.Compare, ast.UnaryOp)
_UNFORESEEABLE = (ArithmeticError, LookupError, RecursionError, TypeError, ValueError)
_ONLY_REPORT = REPORTERS | {"float", "item"}

# Something about a turn that follows from its item alone.
Trait = Callable[[Any], Any]


def loop_at(place: Frame) -> ast.For | ast.While | None:
    syntax = syntax_of(place.path)
    node = syntax.node_at(place)
    while node is not None and not isinstance(node, ast.For | ast.While):
        node = syntax.parents.get(node)
    return node


def upcoming(iterator: Any) -> Iterator[Any] | None:
    """The items that an iterator has left, if they can be had without using it up."""
    if type(iterator) is enumerate:
        arguments: Any = iterator.__reduce__()[1]
        items = upcoming(arguments[0])
        return None if items is None else enumerate(items, arguments[1])
    return copy.copy(iterator) if type(iterator) in _REPLAYABLE else None


def turns_alike(trait: Trait, latest: Any, iterator: Any) -> int | None:
    """How many turns come before the next in which a trait changes. None if none is in sight."""
    with contextlib.suppress(*_UNFORESEEABLE):
        now = trait(latest)
        values = enumerate(map(trait, _ahead(iterator, FURTHEST_SEEN)))
        return next((turn for turn, value in values if value != now), None)
    return None


def slow_traits(
    place: Frame, frame: FrameType, latest: Any, iterator: Any, keeps_state: bool
) -> dict[ast.AST, Trait]:
    """Those that do not change on every turn, by the syntax that each comes from."""
    loop = loop_at(place)
    traits = _traits(loop, frame, keeps_state) if isinstance(loop, ast.For) else {}
    items, slow = [latest, *_ahead(iterator, 2)], {}
    for node, trait in traits.items():
        with contextlib.suppress(*_UNFORESEEABLE):
            if any(a == b for a, b in itertools.pairwise(map(trait, items))):
                slow[node] = trait
    return slow


def _ahead(iterator: Any, most: int) -> Iterator[Any]:
    return itertools.islice(upcoming(iterator) or (), most)


def _traits(loop: ast.For, frame: FrameType, keeps_state: bool) -> dict[ast.AST, Trait]:
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    branches = [node for node in nodes if isinstance(node, ast.If) and not _only_reports(node)]
    # A turn that sets what later ones read must not be skipped, so only one test can be followed.
    if (keeps_state and len(branches) > 1) or any(_needs_all_turns(b, nodes) for b in branches):
        return {}
    occasional = [b.test for b in branches if any(map(_picks_turns, ast.walk(b.test)))]
    phases = [] if keeps_state else [node for node in nodes if _is_a(ast.FloorDiv, node)]
    assigned = {ast.unparse(node) for node in nodes if _is_assigned(node)}
    traits: dict[ast.AST, Trait] = {} if keeps_state else {loop: _form}
    for expression in (*occasional, *phases):
        if trait := _as_trait(expression, loop.target, frame, assigned):
            traits[expression] = trait
    return traits


def _is_a(operator: type, node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operator)


def _picks_turns(node: ast.AST) -> bool:
    """As `step % 100` and `step == 500` do."""
    return _is_a(ast.Mod, node) or isinstance(node, ast.Eq)


def _only_reports(branch: ast.If) -> bool:
    nodes = list(ast.walk(branch))
    callees = (node.func for node in nodes if isinstance(node, ast.Call))
    names = set(map(last_name, callees))
    return names <= _ONLY_REPORT and not any(map(_is_assigned, nodes))


def _needs_all_turns(branch: ast.If, nodes: list[ast.AST]) -> bool:
    """Whether it uses something that the rest of the loop may be filling, such as a buffer."""
    inside, filled = set(ast.walk(branch)), set()
    for node in set(nodes) - inside:
        # A method whose result is dropped is there to change its object.
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            filled.add(_owner(node.value.func))
        elif isinstance(node, ast.Subscript) and _is_assigned(node):
            filled.add(_owner(node))
    return any(isinstance(node, ast.Name) and node.id in filled for node in inside)


def _owner(node: ast.AST) -> str | None:
    """The `a` of `a.b[c]`."""
    if not isinstance(node, ast.Attribute | ast.Subscript):
        return None
    return node.value.id if isinstance(node.value, ast.Name) else _owner(node.value)


def _is_assigned(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _as_trait(
    expression: ast.AST, target: ast.expr, frame: FrameType, assigned: set[str]
) -> Trait | None:
    """None unless it is arithmetic on the loop's counter and on numbers that stay as they are."""
    is_pair = isinstance(target, ast.Tuple)
    counter = ast.unparse(target.elts[0] if isinstance(target, ast.Tuple) else target)
    operands = list(_operands(expression))
    names = {ast.unparse(operand) for operand in operands}
    is_plain = counter.isidentifier() and all(map(_is_lookup, operands))
    if counter not in names or not is_plain or names & assigned:
        return None
    scope = {**frame.f_globals, **frame.f_locals}
    try:
        if any(type(eval(name, scope)) not in (bool, int, float) for name in names):
            return None
    except Exception:  # The loop itself may never have come to look it up.
        return None
    function: Trait = eval(f"lambda {counter}: {ast.unparse(expression)}", scope)
    return (lambda item: function(item[0])) if is_pair else function


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, _OPERATIONS):
        for child in ast.iter_child_nodes(node):
            yield from _operands(child)
    elif isinstance(node, ast.expr):
        yield node


def _is_lookup(node: ast.AST) -> bool:
    """Such as `config.every` or `config["every"]`, which ask nothing of JAX."""
    if isinstance(node, ast.Subscript):
        return isinstance(getattr(node.slice, "value", None), str) and _is_lookup(node.value)
    if isinstance(node, ast.Attribute):
        return _is_lookup(node.value)
    return isinstance(node, ast.Name | ast.Constant)


def _form(item: Any) -> Any:
    """What decides the shapes that a turn works with."""
    return item if type(item) is int else _shapes(item)


def _shapes(value: Any) -> Any:
    if type(value) in (dict, tuple):
        return [_shapes(part) for part in (value.values() if type(value) is dict else value)]
    if type(value) is list:
        return len(value), _shapes(value[0]) if value else None
    return value.shape if isinstance(value, np.ndarray | jax.Array) else None
