"""Follow PRNG keys, typed or raw, and find those that are consumed twice."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import NamedTuple

from jaxlint.analyses.key_history import Branch, Known, Use, are_exclusive, fork_between
from jaxlint.analyses.replay import Replay, loop_parts
from jaxlint.graph import Graph, Op, Scope, Value, primitives
from jaxlint.record import Differentiation

_DRAWS = frozenset({"random_bits", "random_gamma"})
_CONSUMERS = _DRAWS | {"random_split"}
_UNCHANGED = (primitives.LAYOUT - {"transpose"}) | {"random_unwrap", "random_wrap", "stop_gradient"}


class Reuse(NamedTuple):
    first: Use
    second: Use
    key: Known

    @property
    def is_reseeded(self) -> bool:
        return self.key.root is not None and self.key.root.seedings > 1

    @property
    def loop(self) -> Op | None:
        """The scan or while, if the two are in different turns of one."""
        return fork_between(self.first, self.second)


def reuses(graph: Graph) -> list[Reuse]:
    if not any(op.primitive in _DRAWS for op in graph.ops):
        return []
    replay = _KeyReplay(graph)
    replay.run()
    return [reuse for reuse in replay.found if _has_an_effect(reuse.first, reuse.second)]


def _has_an_effect(first: Use, second: Use) -> bool:
    """Splitting again does no harm unless the same one of its keys is drawn from again."""
    if first.draws or second.draws:
        return all(use.draws or use.rows_drawn for use in (first, second))
    shared = first.rows_drawn.keys() & second.rows_drawn.keys()
    pairs = ((first.rows_drawn[folds], second.rows_drawn[folds]) for folds in shared)
    return any(None in ours | theirs or ours & theirs for ours, theirs in pairs)


class _KeyReplay(Replay[Known]):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.found: list[Reuse] = []
        self._numbers = Known()
        self._path: tuple[tuple[int, Op, int], ...] = ()
        self._runs = itertools.count()
        self._drawing: set[Op] = set()
        self._with_keys: set[Op] = set()
        self._scans: dict[tuple[Op | None, Hashable], Op] = {}
        for op in graph.ops:
            if op.primitive == "scan" and op.params["length"] > 1 and op.calls_of(Differentiation):
                bodies = set(map(_function_of, op.scopes[0].ops)) - {None, _function_of(op)}
                self._scans.update({(op.parent, body): op for body in bodies})
            if op.primitive.startswith("random_"):
                self._with_keys.update((op, *op.enclosing()))
            if op.primitive in _DRAWS:
                self._drawing.update((op, *op.enclosing()))

    def new(self, value: Value) -> Known:
        # An array of one value may be a stand-in for data, such as examples' ids.
        if value.type.shape or value.bounds is None or value.bounds[0] != value.bounds[1]:
            return Known()
        known = self._numbers.folded(value.bounds[0])
        known.number = value.bounds[0]
        return known

    def apply(self, op: Op, operands: list[Known]) -> list[Known]:
        name = op.primitive
        if name in _UNCHANGED:
            return operands
        is_sampler = name == "jit" and op in self._drawing and op.scopes[0].body.defined_by_jax
        if name in _CONSUMERS or is_sampler:
            return self._consume(op, operands)
        if name == "random_fold_in":
            return [operands[0].folded(operands[1])]
        if name == "random_seed":
            # Equal seeds in two places are a habit. Only a place that runs again is followed.
            key = operands[0].folded(self.moment(op).frames)
            key.root, key.seedings = key, key.seedings + 1
            return [key]
        if op.scopes:
            is_relevant = op in self._with_keys or any(v.type.may_be_keys for v in op.inputs)
            return self._enter_all(op, operands) if is_relevant else []
        return self._parts(op, operands) if op.inputs and op.inputs[0].type.may_be_keys else []

    def _consume(self, op: Op, operands: list[Known]) -> list[Known]:
        use = Use(op, self.moment(op), op.primitive != "random_split", self._path, {})
        # A backward pass draws again on purpose, and the compiler removes a draw that is not used.
        if not op.backward and not op.recomputed and self.graph.is_live(op):
            for value, key in zip(op.inputs, operands, strict=True):
                if value.type.may_be_keys:
                    self._note(use, key)
                    self._note_if_hoisted(use, key)
        # Each split gives new keys here, so that a key that is split twice is one finding.
        return [] if use.draws else [Known(operands[0].root, Branch(use, operands[0].branch))]

    def _note_if_hoisted(self, use: Use, key: Known) -> None:
        """Differentiation moves what is the same on every turn of a scan out of the scan."""
        scan = self._scan_left_by(use.op) if use.draws else None
        if scan:
            branch = key.branch
            while branch and self._scan_left_by(branch.split.op) is scan:
                use, branch = branch.split, branch.before
            run = next(self._runs)
            first, second = (use._replace(path=((run, scan, turn),)) for turn in (0, 1))
            self.found.append(Reuse(first, second, key))

    def _scan_left_by(self, op: Op) -> Op | None:
        return self._scans.get((op.parent, _function_of(op))) if self._scans else None

    def _note(self, use: Use, key: Known) -> None:
        branch = key.branch if use.draws else None
        folds: tuple[Hashable, ...] = ()
        while branch:
            folds = (*branch.folds, *folds)
            rows = branch.split.rows_drawn.setdefault(folds, set())
            if branch.rows in rows:
                break
            rows.add(branch.rows)
            branch = branch.before
        wholes: list[Known] = []
        while whole := (wholes[-1] if wholes else key).whole:
            wholes.append(whole)
        earlier = [*key.uses, *key.uses_of_parts, *(u for whole in wholes for u in whole.uses)]
        for draws in (True, False):
            rivals = (
                u for u in reversed(earlier) if u.draws == draws and not are_exclusive(u, use)
            )
            if rival := next(rivals, None):
                self.found.append(Reuse(rival, use, key))
        key.uses.append(use)
        for whole in wholes:
            whole.uses_of_parts.append(use)

    def _parts(self, op: Op, operands: list[Known]) -> list[Known]:
        whole, shape = operands[0], op.inputs[0].type.shape
        if op.primitive == "unstack":
            axis = op.params["axis"]
            return [whole.rows(axis, i, 1) for i in range(shape[axis])]
        if op.primitive == "slice" and set(op.params["step"]) <= {1}:
            starts = op.params["start"]
        elif op.primitive == "dynamic_slice":
            starts = [index if index.number is None else index.number for index in operands[1:]]
        else:
            return []
        sizes = zip(starts, op.outputs[0].type.shape, shape, strict=True)
        for axis, (start, size, length) in enumerate(sizes):
            whole = whole if size == length else whole.rows(axis, start, size)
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
            rows = [sequence.rows(0, turn, 1) for sequence in sequences]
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


def _function_of(op: Op) -> Hashable:
    """The function that was traced for an equation. It is the same after the equation is moved."""
    own = [frame for frame in op.frames if op.parent is None or frame not in op.parent.frames]
    if not own:
        return None
    return own[-1].path, own[-1].line if own[-1].function == "<lambda>" else own[-1].function
