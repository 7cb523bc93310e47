"""Follow PRNG keys, typed or raw, and find those that are consumed twice."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from jaxlint.analyses.certainty import Moment
from jaxlint.analyses.replay import Replay, loop_parts
from jaxlint.graph import Graph, Op, Scope, Value, primitives

_DRAWS = frozenset({"random_bits", "random_gamma"})
_CONSUMERS = _DRAWS | {"random_split"}
_UNCHANGED = (primitives.LAYOUT - {"transpose"}) | {"random_unwrap", "random_wrap", "stop_gradient"}


@dataclass(eq=False, slots=True)
class Known:
    """Two arrays with one of these hold the same values."""

    # The array of keys that this is some of.
    whole: Known | None = None
    # The key that it stems from, and for that key, how often it was made from the same seed.
    root: Known | None = None
    seedings: int = 0
    branch: Branch | None = None
    number: float | None = None
    uses: list[Use] = field(default_factory=list)
    uses_of_parts: list[Use] = field(default_factory=list)
    derived: dict[Hashable, Known] = field(default_factory=dict)

    def derive(self, how: Hashable, is_part: bool = False) -> Known:
        if how not in self.derived:
            branch = self.branch
            if is_part and branch and branch.rows is None:
                branch = branch._replace(rows=how)
            self.derived[how] = Known(self if is_part else None, self.root, branch=branch)
        return self.derived[how]


class Branch(NamedTuple):
    """The latest split that a key stems from, and which of its keys. None stands for all."""

    split: Use
    rows: Hashable
    before: Branch | None


@dataclass(frozen=True, eq=False)
class Use:
    op: Op
    moment: Moment
    draws: bool
    # The loops and `cond`s around it: which run of which equation, and the turn or branch.
    path: tuple[tuple[int, Op, int], ...]
    # For a split, those of its keys that lead to a draw.
    rows_drawn: set[Hashable] = field(default_factory=set)


@dataclass(frozen=True)
class Reuse:
    first: Use
    second: Use
    key: Known

    @property
    def is_reseeded(self) -> bool:
        return self.key.root is not None and self.key.root.seedings > 1

    @property
    def loop(self) -> Op | None:
        """The scan or while, if the two are in different turns of one."""
        return _fork(self.first, self.second)


def reuses(graph: Graph) -> list[Reuse]:
    if not any(op.primitive in _DRAWS for op in graph.ops):
        return []
    replay = _KeyReplay(graph)
    replay.run()
    return [reuse for reuse in replay.found if _has_an_effect(reuse.first, reuse.second)]


def _has_an_effect(first: Use, second: Use) -> bool:
    """Splitting again does no harm if other keys are taken from it, or nothing is drawn."""
    ours, theirs = ({None} if use.draws else use.rows_drawn for use in (first, second))
    return bool(ours and theirs) and (None in ours | theirs or not ours.isdisjoint(theirs))


class _KeyReplay(Replay[Known]):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.found: list[Reuse] = []
        self._numbers = Known()
        self._path: tuple[tuple[int, Op, int], ...] = ()
        self._runs = itertools.count()
        self._drawing: set[Op] = set()
        self._with_keys: set[Op] = set()
        for op in graph.ops:
            if op.primitive.startswith("random_"):
                self._with_keys.update((op, *op.enclosing()))
            if op.primitive in _DRAWS:
                self._drawing.update((op, *op.enclosing()))

    def new(self, value: Value) -> Known:
        if value.bounds is None or value.bounds[0] != value.bounds[1]:
            return Known()
        known = self._numbers.derive(value.bounds[0])
        known.number = value.bounds[0]
        return known

    def apply(self, op: Op, operands: list[Known]) -> list[Known]:
        name = op.primitive
        if name in _UNCHANGED:
            return operands
        if name in _CONSUMERS or (
            op in self._drawing and op.scopes[0].body.defined_by_jax and name == "jit"
        ):
            return self._consume(op, operands)
        if name == "random_fold_in":
            return [operands[0].derive(operands[1])]
        if name == "random_seed":
            # Equal seeds in two places are a habit. Only a place that runs again is followed.
            key = operands[0].derive(self.moment(op).frames)
            key.root, key.seedings = key, key.seedings + 1
            return [key]
        if op.scopes:
            is_relevant = op in self._with_keys or any(map(may_be_keys, op.inputs))
            return self._enter_all(op, operands) if is_relevant else []
        return self._parts(op, operands) if op.inputs and may_be_keys(op.inputs[0]) else []

    def _consume(self, op: Op, operands: list[Known]) -> list[Known]:
        use = Use(op, self.moment(op), op.primitive != "random_split", self._path)
        # A backward pass draws again on purpose, and the compiler removes a draw that is not used.
        if not op.backward and not op.recomputed and self.graph.is_live(op):
            for value, key in zip(op.inputs, operands, strict=True):
                if may_be_keys(value):
                    self._note(use, key)
        # Each split gives new keys here, so that a key that is split twice is one finding.
        parent = operands[0]
        return (
            [] if use.draws else [Known(root=parent.root, branch=Branch(use, None, parent.branch))]
        )

    def _note(self, use: Use, key: Known) -> None:
        branch = key.branch if use.draws else None
        while branch and branch.rows not in branch.split.rows_drawn:
            branch.split.rows_drawn.add(branch.rows)
            branch = branch.before
        wholes: list[Known] = []
        while whole := (wholes[-1] if wholes else key).whole:
            wholes.append(whole)
        earlier = [*key.uses, *key.uses_of_parts, *(u for whole in wholes for u in whole.uses)]
        for draws in (True, False):
            rivals = (u for u in reversed(earlier) if u.draws == draws and not _exclusive(u, use))
            if rival := next(rivals, None):
                self.found.append(Reuse(rival, use, key))
        key.uses.append(use)
        for whole in wholes:
            whole.uses_of_parts.append(use)

    def _parts(self, op: Op, operands: list[Known]) -> list[Known]:
        whole, shape = operands[0], op.inputs[0].type.shape
        if op.primitive == "unstack":
            axis = op.params["axis"]
            return [_rows(whole, axis, i, 1) for i in range(shape[axis])]
        if op.primitive == "slice" and set(op.params["step"]) <= {1}:
            starts = op.params["start"]
        elif op.primitive == "dynamic_slice":
            starts = [index if index.number is None else index.number for index in operands[1:]]
        else:
            return []
        sizes = zip(starts, op.outputs[0].type.shape, shape, strict=True)
        for axis, (start, size, length) in enumerate(sizes):
            whole = whole if size == length else _rows(whole, axis, start, size)
        return [whole]

    def _enter_all(self, op: Op, operands: list[Known]) -> list[Known]:
        run = next(self._runs)
        if op.primitive == "cond":
            branches = [self._turn(run, op, i, s, operands[1:]) for i, s in enumerate(op.scopes)]
            return [r[0] if len(set(r)) == 1 else Known() for r in zip(*branches, strict=True)]
        if op.primitive not in primitives.LOOPS:
            return super().apply(op, operands)
        constants, carry, sequences = loop_parts(op, operands)
        # Two turns show whether one turn's key is the next one's too.
        for turn in range(min(op.params.get("length", 2), 2)):
            rows = [_rows(sequence, 0, turn, 1) for sequence in sequences]
            results = self._turn(run, op, turn, op.scopes[-1], [*constants, *carry, *rows])
            carry = results[: len(carry)]
        return carry

    def _turn(
        self, run: int, op: Op, turn: int, scope: Scope, operands: list[Known]
    ) -> list[Known]:
        outer, self._path = self._path, (*self._path, (run, op, turn))
        results = self.enter(scope, operands)
        self._path = outer
        return results


def _rows(whole: Known, axis: int, start: Hashable, size: int) -> Known:
    return whole.derive((axis, start, size), is_part=True)


def may_be_keys(value: Value) -> bool:
    dtype, shape = value.type.dtype, value.type.shape
    return dtype.startswith("key<") or (dtype == "u32" and shape[-1:] in ((2,), (4,)))


def _fork(first: Use, second: Use) -> Op | None:
    """The loop or the `cond` in whose turns or branches two uses part."""
    for (run, op, turn), (other_run, _, other_turn) in zip(first.path, second.path, strict=False):
        if run != other_run:
            break
        if turn != other_turn:
            return op
    return None


def _exclusive(first: Use, second: Use) -> bool:
    fork = _fork(first, second)
    if fork is not None:
        return fork.primitive == "cond"
    # Each of two `cond`s may take its branch only when the other does not.
    ours, theirs = (
        {run for run, op, _ in u.path if op.primitive == "cond"} for u in (first, second)
    )
    return first.moment.event == second.moment.event and bool(ours - theirs and theirs - ours)
