"""The tests in project code, and the code that each decides on, as the source gives them."""

from __future__ import annotations

import ast
import dis
import functools
import logging
import sys
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...shared.record import Frame
from ..observers.paths import MISSING, Path, path_of
from ..standins.stubs import Stub
from . import variables
from .rewriting import copy_of
from .syntax import last_name, within

_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Compare)
_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_PLAIN_DATA = (bool, int, float, str, bytes, list, tuple, dict, set, np.generic, np.ndarray, Stub)


class LoopNames(NamedTuple):
    """The names that each iteration of a loop sets."""

    # Its targets; those, and what it adds to; and what it unpacks from calls.
    items: frozenset[str]
    counters: frozenset[str]
    unpacked: frozenset[str]
    # The call whose result each is given.
    calls: Mapping[str, Any]


NO_NAMES = LoopNames(frozenset(), frozenset(), frozenset(), {})


@functools.cache
def names_set_by(loop: ast.For | ast.While) -> LoopNames:
    def names(*targets: ast.AST) -> frozenset[str]:
        return frozenset(n.id for t in targets for n in ast.walk(t) if isinstance(n, ast.Name))

    nodes = list(within(loop))
    items = names(loop.target) if isinstance(loop, ast.For) else names()
    added_to = names(*(node.target for node in nodes if isinstance(node, ast.AugAssign)))
    calls = [n for n in nodes if isinstance(n, ast.Assign) and isinstance(n.value, ast.Call)]
    unpacked = names(*(t for call in calls for t in call.targets if isinstance(t, ast.Tuple)))
    results = {name: call.value for call in calls for name in names(*call.targets)}
    return LoopNames(items, items | added_to, unpacked, results)


@dataclass(eq=False)
class Arm:
    """The code on one side of a branch."""

    at: Frame
    nodes: Sequence[ast.AST]
    # Whether it takes in what follows the branch, because the other side jumps past that.
    has_the_rest: bool = False
    # Whether a handler round it may turn a `raise` into more work.
    is_caught: bool = False
    is_taken: bool = False
    # Known once its names have been looked up in a frame.
    computes: bool = True
    has_effect: bool = True
    exits: bool = False

    @property
    def jump(self) -> type | None:
        last = type(self.nodes[-1]) if self.nodes else None
        return ast.Raise if self.exits else last if last in _JUMPS else None

    @property
    def may_be_tried_in_place(self) -> bool:
        """Whether the run goes on after it much as it would have."""
        return self.jump in (None, ast.Continue)

    def look_up(self, frame: FrameType) -> None:
        nodes = [inner for node in self.nodes for inner in (node, *within(node))]
        last = getattr(self.nodes[-1], "value", None) if self.nodes else None
        if isinstance(last, ast.Call) and (path := path_of(last.func)):
            callee = variables.value_in(frame, path)
            self.exits = callee is sys.exit or type(callee).__name__ == "Quitter"
        self.computes = self.has_the_rest or any(_computes(node, frame) for node in nodes)
        if self.nodes and isinstance(raised := self.nodes[-1], ast.Raise):
            self.computes |= self.is_caught or _is_own_exception(raised, frame)
        self.has_effect = self.computes or any(_changes_state(node, frame) for node in nodes)


@dataclass(eq=False)
class Branch:
    """An `if`, a `while`, a conditional expression or a short-circuit."""

    node: ast.AST
    path: str
    body: Sequence[ast.AST]
    orelse: Sequence[ast.AST]
    # The innermost loop around it, and that or else its function.
    loop: ast.AST | None
    block: ast.AST | None
    is_never_cut: bool = False
    is_in_try: bool = False
    # Whether it decides how many items a comprehension has.
    filters: bool = False
    arms: dict[bool, Arm] = field(default_factory=dict)

    def look_up(self, frame: FrameType) -> None:
        if self.arms:
            return
        body, orelse = (
            Arm(self._span(nodes), nodes, is_caught=self.is_in_try)
            for nodes in (self.body, self.orelse)
        )
        for arm, other in ((body, orelse), (orelse, body)):
            arm.look_up(frame)
            if arm.jump and not other.nodes:
                other.has_the_rest, other.at = True, self._rest()
        orelse.look_up(frame)
        self.arms = {True: body, False: orelse}

    def governs(self, path: str, line: int) -> bool:
        """Whether it decides if a line runs."""
        jumps = any(arm.jump for arm in self.arms.values())
        last = self._rest() if jumps else self._span([self.node])
        return path == self.path and self._span([self.node]).line <= line <= last.end_line

    @functools.cached_property
    def assigned(self) -> list[Path]:
        nodes = (inner for node in (*self.body, *self.orelse) for inner in (node, *within(node)))
        stores = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store))
        return list(dict.fromkeys(filter(None, map(path_of, stores))))

    @functools.cached_property
    def sets_state(self) -> bool:
        """Whether it assigns what other iterations of its loop, or other calls, may read."""
        inside = set(ast.walk(self.node))
        outside = (node for node in within(self.block or self.node) if node not in inside)
        read = {n.id for n in outside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        return any(len(path) > 1 or (self.loop and path[0] in read) for path in self.assigned)

    def _span(self, nodes: Sequence[Any]) -> Frame:
        if nodes:
            return span(self.path, nodes[0], nodes[-1])
        whole = span(self.path, self.node, self.node)
        return Frame(self.path, whole.end_line, whole.end_column, whole.end_line, whole.end_column)

    def _rest(self) -> Frame:
        end, block = self._span([]), self._span([self.block or self.node])
        return Frame(self.path, end.line, end.column, block.end_line, block.end_column)


@dataclass(eq=False)
class Condition:
    """One operand of a test's `and` and `or`, or a value that a later test may read."""

    node: ast.expr
    path: str
    branch: Branch | None = None
    # The truth that leads towards the body, and the truths after which no more is tested.
    enters: bool = True
    settles: tuple[bool, ...] = (True, False)
    names: LoopNames = NO_NAMES
    # Whether it stands for an iterator's running out, which may happen on any iteration.
    is_exhaustion: bool = False
    # For the subject of a `match`, the values that it is matched against.
    cases: tuple[Any, ...] | None = None

    @functools.cached_property
    def at(self) -> Frame:
        return span(self.path, self.node, self.node)

    @property
    def is_quotient(self) -> bool:
        """Whether it counts periods, as `step // 100` does, or starts anew with each."""
        return self.branch is None and self.cases is None and isinstance(self.node, ast.BinOp)

    @functools.cached_property
    def is_periodic(self) -> bool:
        return self.is_quotient or any(isinstance(n, ast.Mod) for n in ast.walk(self.node))

    @functools.cached_property
    def parts(self) -> Callable[..., Any]:
        """The values of its constants and its products, from those of its operands."""
        constants = [node for node in ast.walk(self.node) if isinstance(node, ast.Constant)]
        return _as_function(self.node, [repr(n.value) for n in constants if type(n.value) is int])

    @functools.cached_property
    def value(self) -> Callable[..., Any]:
        """Its value, from those of its operands."""
        return _as_function(self.node)

    @functools.cached_property
    def outcome(self) -> Callable[..., Any]:
        """What makes one iteration unlike another, from the values of its operands."""
        if self.cases is not None:
            cases = self.cases
            return lambda *operands: next((c for c in cases if c == self.value(*operands)), None)
        if isinstance(self.node, ast.BinOp) and self.is_quotient:
            return _as_function(ast.BinOp(self.node.left, ast.FloorDiv(), self.node.right))
        return lambda *operands: self.value(*operands) != 0

    def is_given(self, frame: FrameType, asked_at: Container[tuple[str, int]]) -> bool:
        """Whether it is what other code says on each iteration, as a simulator's `done` is.

        `asked_at` has the lines at which a library has asked for the truth of an unknown value.
        """
        node, unpacked = self.node, self.names.unpacked
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            return getattr(node.comparators[0], "id", None) in unpacked
        if any(type(_value(name, frame)) is int for name in self._named(unpacked)):
            return True
        if isinstance(node, ast.Compare):
            has_default = any(len(call.args) == 2 for call in self._next_calls)
            return has_default and isinstance(node.ops[0], ast.Is | ast.IsNot)
        names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
        calls = filter(None, (self.names.calls.get(name.id) for name in names))
        if any((self.path, call.lineno) in asked_at for call in calls):
            return True
        values = (_value(name, frame) for name in names if name.id in unpacked)
        is_flag = any(type(v) is bool or getattr(v, "dtype", None) == np.bool_ for v in values)
        return is_flag or self.is_exhaustion

    def reads_the_item(self, are_items_hidden: bool) -> bool:
        """Whether an operand is looked up by the loop's counter, or is a hidden item."""
        is_item = are_items_hidden and self._named(self.names.items)
        return bool(is_item or self._next_calls or self._looks_up_by_counter)

    @functools.cached_property
    def _next_calls(self) -> list[Any]:
        """Those that an operand is, or was given the result of."""
        nodes = (self.names.calls.get(getattr(node, "id", ""), node) for node in self._operands)
        return [node for node in nodes if getattr(getattr(node, "func", 0), "id", 0) == "next"]

    @functools.cached_property
    def _operands(self) -> list[ast.expr]:
        found: list[ast.expr] = []
        with_operands(self.node, lambda operand: found.append(operand) or operand)  # type: ignore[func-returns-value]
        return found

    def _named(self, names: Container[str]) -> list[ast.expr]:
        return [operand for operand in self._operands if getattr(operand, "id", "") in names]

    @functools.cached_property
    def _looks_up_by_counter(self) -> bool:
        def keys(node: ast.AST) -> list[Any]:
            if isinstance(node, ast.Subscript):
                return [node.slice]
            if not isinstance(node, ast.Call) or last_name(node.func) == "isinstance":
                return []
            return [*node.args, *keys(getattr(node.func, "value", node.func))]

        found = (getattr(key, "left", key) for operand in self._operands for key in keys(operand))
        return any(getattr(key, "id", "") in self.names.counters for key in found)

    def arm_after(self, truth: bool) -> Arm | None:
        return self.branch.arms[truth == self.enters] if self.branch else None


def conditions_of(
    test: ast.expr, enters: bool = True, settles: tuple[bool, ...] = (True, False)
) -> Iterator[tuple[ast.expr, bool, tuple[bool, ...]]]:
    """Each part of a test whose truth Python asks for, with its `enters` and `settles`."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from conditions_of(test.operand, not enters, tuple(not truth for truth in settles))
    elif isinstance(test, ast.BoolOp):
        short = tuple(truth for truth in settles if truth == isinstance(test.op, ast.Or))
        for value in test.values:
            yield from conditions_of(value, enters, settles if value is test.values[-1] else short)
    else:
        yield test, enters, settles


def with_operands(
    node: Any,
    replace: Callable[[ast.expr], ast.expr],
    finish: Callable[[Any, Any], Any] = lambda _node, copy: copy,
) -> Any:
    """A copy of some arithmetic, with all that is neither arithmetic nor a constant replaced."""
    if isinstance(node, ast.Constant):
        return node
    if not isinstance(node, _ARITHMETIC) or isinstance(getattr(node, "op", None), ast.Not):
        return replace(node)
    copy = copy_of(node)
    for name in ("left", "right", "operand"):
        if name in node._fields:
            setattr(copy, name, with_operands(getattr(node, name), replace, finish))
    if isinstance(copy, ast.Compare):
        copy.comparators = [with_operands(part, replace, finish) for part in copy.comparators]
    return finish(node, copy)


def span(path: str, first: Any, last: Any) -> Frame:
    return Frame(path, first.lineno, first.col_offset, last.end_lineno, last.end_col_offset)


def _as_function(node: ast.expr, parts: list[str] | None = None) -> Callable[..., Any]:
    """With `parts`, it gives those and the result of each operation in place of its own."""
    names: list[str] = []

    def parameter(_operand: ast.expr) -> ast.expr:
        names.append(f"x{len(names)}")
        return ast.Name(names[-1], ast.Load())

    def note(_node: ast.AST, copy: ast.AST) -> ast.AST:
        if parts is not None:
            parts.append(ast.unparse(copy))
        return copy

    body = ast.unparse(with_operands(node, parameter, note))
    body = body if parts is None else f"[{', '.join(parts)}]"
    function: Callable[..., Any] = eval(f"lambda {', '.join(names)}: {body}", {})
    return function


def _computes(node: ast.AST, frame: FrameType) -> bool:
    """Whether it may do JAX work, or set a flag that makes other code do some."""
    if isinstance(node, ast.Call):
        if _is_given_only_text(node) and _only_reports(_value(node.func, frame)):
            return False
        given = (_value(argument, frame) for argument in node.args)
        return not _is_inert(node.func, frame) or any(type(v) is type(span) for v in given)
    if isinstance(node, ast.BinOp | ast.Compare | ast.AugAssign):
        values = (_value(part, frame) for part in ast.iter_child_nodes(node))
        return any(value is not None and not isinstance(value, _PLAIN_DATA) for value in values)
    is_flag = isinstance(node, ast.Assign) and isinstance(getattr(node.value, "value", 0), bool)
    return is_flag or isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)


def _is_own_exception(statement: ast.Raise, frame: FrameType) -> bool:
    """A script defines one in order to catch it."""
    kind = _value(getattr(statement.exc, "func", statement.exc or statement), frame)
    return isinstance(kind, type) and kind.__module__ == frame.f_globals.get("__name__")


def _changes_state(node: ast.AST, frame: FrameType) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(_value(node.func, frame), list | dict | set)
    return isinstance(node, _JUMPS) or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _value(node: ast.AST, frame: FrameType) -> Any:
    """None for what is no variable. For a method, this is its object."""
    return variables.value_in(frame, path) if (path := path_of(node)) else None


def _is_inert(callee: ast.expr, frame: FrameType) -> bool:
    """Whether a callee is the standard library's, NumPy's or a stub's."""
    if not path_of(callee):
        return isinstance(getattr(callee, "value", None), ast.Constant | ast.JoinedStr)
    value = _value(callee, frame)
    if value is MISSING or value is next:
        return False
    if isinstance(value, _PLAIN_DATA):
        return isinstance(callee, ast.Attribute) or isinstance(value, Stub)
    return _is_of_inert_package(value)


def _is_given_only_text(call: ast.Call) -> bool:
    given = (*call.args, *(keyword.value for keyword in call.keywords))
    return all(isinstance(argument, ast.Constant | ast.JoinedStr) for argument in given)


def _only_reports(function: Any) -> bool:
    """Whether it is a function, such as a project's own `log`, that names nothing but the inert."""
    if type(function) is not type(span) or function.__closure__ or function.__defaults__:
        return False
    code, names = function.__code__, function.__globals__
    is_flat = not any(isinstance(constant, type(code)) for constant in code.co_consts)
    steps = list(dis.get_instructions(code))
    named = [names[s.argval] for s in steps if s.opname == "LOAD_GLOBAL" and s.argval in names]
    imports = any(step.opname == "IMPORT_NAME" for step in steps)
    return (is_flat and not imports) and all(
        isinstance(value, Stub)
        or (isinstance(value, ModuleType | logging.Logger) and _is_of_inert_package(value))
        for value in named
    )


def _is_of_inert_package(value: Any) -> bool:
    if isinstance(value, ModuleType):
        module = value.__name__
    else:
        is_named = isinstance(value, type | BuiltinFunctionType | type(span))
        module = (value if is_named else type(value)).__module__ or "builtins"
    package = module.partition(".")[0]
    is_standard = package in sys.stdlib_module_names and package not in ("functools", "types")
    return is_standard or package in ("numpy", "loguru") or module == "absl.logging"
