"""Work out from the source what a value that Python reads from an array goes on to decide."""

from __future__ import annotations

import ast
import enum
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..record import Frame
from .syntax import Syntax, last_name, syntax_of

REPORTERS = frozenset(
    "print format str repr log debug info warning warn error write append add_scalar scalar "
    "write_scalars set_description set_postfix plot".split()
)
_ARITHMETIC = frozenset("abs all any bool float int max mean min round sum item tolist".split())


class Reading(enum.Enum):
    TRUTH = enum.auto()
    INTEGER = enum.auto()
    NUMBER = enum.auto()
    ARRAY = enum.auto()


@dataclass
class Influence:
    """The code whose behaviour depends on a value."""

    # It may set a size or choose a function, so nothing after it can be trusted.
    everywhere: bool = False
    regions: list[Frame] = field(default_factory=list)
    assertions: list[tuple[str, int]] = field(default_factory=list)
    # The truth value that skips the `if`, ends the `while` or passes the `assert`.
    quiet_truth: bool = False

    @property
    def steers(self) -> bool:
        return self.everywhere or bool(self.regions)


def influence_of(reading: Reading, stack: Sequence[Frame]) -> Influence:
    """Follow a value read at the top of `stack` through assignments and returns."""
    influence = Influence()
    sets_sizes = reading is Reading.INTEGER
    for frame in stack:
        syntax = syntax_of(frame.path)
        node = syntax.node_at(frame)
        if node is None:
            influence.everywhere = sets_sizes or reading is Reading.TRUTH
            break
        follower = _Follower(influence, syntax, frame.path)
        # Some Pythons give a truth test the position of its whole statement.
        if isinstance(node, ast.If | ast.While | ast.Assert | ast.IfExp):
            node = node.test
            while isinstance(node, ast.UnaryOp):
                node = node.operand
        follower.follow(node, sets_sizes)
        if not follower.returned:
            break
    return influence


class _Follower:
    def __init__(self, influence: Influence, syntax: Syntax, path: str) -> None:
        self.influence, self.syntax, self.path = influence, syntax, path
        self.returned = False
        self._followed: set[tuple[ast.AST, str]] = set()

    def follow(self, node: ast.AST, sets_sizes: bool) -> None:
        negated = False
        while not isinstance(node, ast.stmt):
            parent = self.syntax.parents[node]
            if isinstance(parent, ast.JoinedStr) or _callee(node) in REPORTERS:
                return
            if getattr(parent, "test", None) is node:
                self._branch(parent, negated)
                return
            if isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not):
                negated = not negated
            if isinstance(parent, ast.Lambda):
                self.returned = True
                return
            if sets_sizes and _takes_as_size(node):
                self.influence.everywhere = True
            node = parent
        if isinstance(node, ast.Return):
            self.returned = True
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            self._follow_names(node, sets_sizes)

    def _branch(self, branch: ast.AST, negated: bool) -> None:
        if not self._followed:
            self.influence.quiet_truth = negated != isinstance(branch, ast.Assert)
        if isinstance(branch, ast.Assert):
            self.influence.assertions.append((self.path, branch.lineno))
            return
        assert isinstance(branch, ast.If | ast.While | ast.IfExp)
        last = branch
        if any(isinstance(inner, ast.Return) for inner in ast.walk(branch)):
            last = getattr(self.syntax.scope_of(branch), "body", [branch])[-1]
        self.influence.regions.append(Frame(self.path, branch.lineno, 0, last.end_lineno or 0, 0))
        if isinstance(branch, ast.IfExp):
            self.follow(branch, sets_sizes=True)
        elif isinstance(branch, ast.If):
            self._follow_names(branch, sets_sizes=True)

    def _follow_names(self, statement: ast.AST, sets_sizes: bool) -> None:
        scope = self.syntax.scope_of(statement)
        inside = set(ast.walk(statement))
        for name in {_spelling(n) for n in _references(inside, ast.Store)}:
            if (scope, name) not in self._followed:
                self._followed.add((scope, name))
                # An attribute outlives the function that sets it.
                readers = self.syntax.parents if "." in name else ast.walk(scope)
                for use in _references(readers, ast.Load):
                    if use not in inside and _spelling(use) == name:
                        self.follow(use, sets_sizes)


def _references(nodes: Iterable[ast.AST], context: type) -> Iterator[ast.Name | ast.Attribute]:
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, context):
            yield node


def _spelling(node: ast.Name | ast.Attribute) -> str:
    return node.id if isinstance(node, ast.Name) else f".{node.attr}"


def _callee(node: ast.AST) -> str | None:
    return last_name(node.func) if isinstance(node, ast.Call) else None


def _takes_as_size(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return any(isinstance(part, ast.Slice) for part in ast.walk(node.slice))
    return isinstance(node, ast.Call) and _callee(node) not in _ARITHMETIC
