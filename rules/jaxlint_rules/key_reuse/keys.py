"""Follow PRNG keys, typed or raw, and find those that are consumed twice."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from jaxlint.rule import Graph, Op, Scope, Value
from jaxlint.rule.dataflow import Replay
from jaxlint.rule.record import Differentiation

from .key_history import Branch, Known, Use, are_exclusive, fork_between

# How many splits apart a key and a draw may be, for the draw to be matched with another.
MOST_SPLITS = 8


class Reuse(NamedTuple):
    first: Use
    second: Use
    key: Known

    @property
    def is_reseeded(self) -> bool:
        return self.key.root is not None and self.key.root.seedings > 1

    @property
    def is_restarted(self) -> bool:
        """Whether an eager use had other keys in between."""
        first, second = self.first, self.second
        is_eager = first.op.parent is None and second.op.parent is None
        return is_eager and second.ordinal > first.ordinal + 1

    @property
    def draws(self) -> tuple[Use, Use] | None:
        """Two draws from the very same key: these uses, or ones that the two splits lead to."""
        first, second = self.first, self.second
        if first.draws or second.draws:
            return (first, second) if first.draws and second.draws else None
        for folds, ours in first.descendants.items():
            theirs = second.descendants.get(folds, {})
            for (rows, draw), (other_rows, other) in itertools.product(
                ours.items(), theirs.items()
            ):
                pairs = zip(rows, other_rows, strict=True)
                if all(a == b or None in (a, b) for a, b in pairs):
                    return draw, other
        return None

    @property
    def loop(self) -> Op | None:
        """The scan or while, if the two are in different iterations of one."""
        return fork_between(self.first, self.second)


def reuses(graph: Graph) -> list[Reuse]:
    if not any(op.traits.draws for op in graph.ops):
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
        self._ordinals = defaultdict[Hashable, Iterator[int]](itertools.count)
        self._drawing = {o for op in graph.ops if op.traits.draws for o in (op, *op.enclosing())}
        keyed = (op for op in graph.ops if op.primitive.startswith("random_"))
        self._with_keys = {outer for op in keyed for outer in (op, *op.enclosing())}
        self._scans: dict[tuple[Op | None, Hashable], Op] = {}
        for op in graph.ops:
            if op.primitive == "scan" and op.params["length"] > 1 and op.calls_of(Differentiation):
                bodies = set(map(_function_of, op.scopes[0].ops)) - {None, _function_of(op)}
                self._scans.update({(op.parent, body): op for body in bodies})

    def new(self, value: Value) -> Known:
        # An array of one value may be a stand-in for data, such as examples' ids.
        if value.type.shape or value.bounds is None or value.bounds[0] != value.bounds[1]:
            return Known()
        known = self._numbers.folded(value.bounds[0])
        known.number = value.bounds[0]
        return known

    def apply(self, op: Op, operands: list[Known]) -> list[Known]:
        name = op.primitive
        # The user clones a key in order to use it twice. Flax's scan clones whatever it is given.
        if op.traits.keeps_keys_in_order or (name == "random_clone" and op.libraries):
            return operands
        is_sampler = name == "jit" and op in self._drawing and op.scopes[0].body.defined_by_jax
        if op.traits.consumes_key or is_sampler:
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
        moment = self.moment(op)
        ordinal = next(self._ordinals[moment.frames, op.primitive])
        use = Use(op, moment, op.primitive != "random_split", ordinal, self._path, {}, {})
        # A backward pass draws again on purpose, and the compiler removes a draw that is not used.
        if not op.backward and not op.recomputed and self.graph.is_live(op):
            for value, key in zip(op.inputs, operands, strict=True):
                if value.type.may_be_keys:
                    self._note(use, key)
                    self._note_if_hoisted(use, key)
        # Each split gives new keys here, so that a key that is split twice is one finding.
        if use.draws:
            return []
        only_row = (0, 0, 1) if op.outputs[0].type.shape == (1,) else None
        return [Known(operands[0].root, Branch(use, operands[0].branch, only_row))]

    def _note_if_hoisted(self, use: Use, key: Known) -> None:
        """Differentiation moves what is the same on every iteration of a scan out of the scan."""
        scan = self._scan_left_by(use.op) if use.draws else None
        if scan:
            branch = key.branch
            while branch and self._scan_left_by(branch.split.op) is scan:
                use, branch = branch.split, branch.before
            run = next(self._runs)
            first, second = (use._replace(path=((run, scan, iteration),)) for iteration in (0, 1))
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
        if use.draws:
            _note_descent(use, key.branch)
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
            branches = [
                self._enter_body(run, op, i, s, operands[1:]) for i, s in enumerate(op.scopes)
            ]
            return [r[0] if len(set(r)) == 1 else Known() for r in zip(*branches, strict=True)]
        if not op.traits.loop:
            return super().apply(op, operands)
        constants, carry, sequences = op.loop_parts(operands)
        # Two iterations show whether one iteration's key is the next one's too.
        for iteration in range(min(op.params.get("length", 2), 2)):
            rows = [sequence.rows(0, iteration, 1) for sequence in sequences]
            results = self._enter_body(
                run, op, iteration, op.scopes[-1], [*constants, *carry, *rows]
            )
            carry = results[: len(carry)]
        return carry

    def _enter_body(
        self, run: int, op: Op, iteration: int, scope: Scope, operands: list[Known]
    ) -> list[Known]:
        outer, self._path = self._path, (*self._path, (run, op, iteration))
        results = self.enter(scope, operands)
        self._path = outer
        return results


def _note_descent(draw: Use, branch: Branch | None) -> None:
    folds: tuple[Hashable, ...] = ()
    rows: tuple[Hashable, ...] = ()
    while branch and len(rows) < MOST_SPLITS:
        folds, rows = (branch.folds, *folds), (branch.rows, *rows)
        branch.split.descendants.setdefault(folds, {}).setdefault(rows, draw)
        branch = branch.before


def _function_of(op: Op) -> Hashable:
    """The function that was traced for an equation. It is the same after the equation is moved."""
    own = [frame for frame in op.frames if op.parent is None or frame not in op.parent.frames]
    if not own:
        return None
    return own[-1].path, own[-1].line if own[-1].function == "<lambda>" else own[-1].function
