"""Which values of a compiled program are in memory at each step.

Only the compiler knows what it fuses. This estimates it, in order to say which lines the
compiler's totals come from.
"""

from __future__ import annotations

import enum
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jaxlint.analyses.memory.shards import Shards
from jaxlint.analyses.memory.timeline import Buffer, Part, Role, Timeline, maker_of, role_of
from jaxlint.graph import Graph, Op, Scope, Value, primitives
from jaxlint.record import ArrayType, Compiled, Initialisation

# Their results are their operands, seen another way.
_VIEWS = frozenset(
    "copy name pvary reduce_precision reshape sharding_constraint squeeze stage "
    "stop_gradient".split()
)
# XLA computes these again in each loop that reads them.
_CHEAP = _VIEWS | frozenset(
    "abs add add_any and bitcast_convert_type broadcast_in_dim ceil clamp complex concatenate conj "
    "convert_element_type dynamic_slice eq floor ge gt imag integer_pow iota is_finite le lt max "
    "min mul ne neg not one_minus_square or pad real rev round select_n shift_left "
    "shift_right_arithmetic shift_right_logical sign slice split square sub transpose xor".split()
)
# And these only if one loop does.
_COSTLY = frozenset(
    "acos asin atan atan2 cbrt cos cosh div erf erf_inv erfc exp exp2 expm1 gather log log1p "
    "logistic pow rem rsqrt sin sinh sqrt tan tanh".split()
)
_ELEMENTWISE = _CHEAP | _COSTLY
_IN_PLACE = _ELEMENTWISE | {"dynamic_update_slice", "scatter", "scatter-add"}
_PARAMETER_NAME = re.compile(r"param|weight|model|state|variables|layer|theta", re.IGNORECASE)


class _Fusion(enum.Enum):
    FULL = enum.auto()
    NOT_INTO_REDUCTIONS = enum.auto()
    VIEWS_ONLY = enum.auto()


@dataclass
class _Step:
    op: Op
    reads: list[Value]
    makes: list[Value] = field(default_factory=list)
    # It reads what a loop or a branch hands on, which needs no buffer besides.
    hands_on: bool = False


def program_timeline(graph: Graph, event: Op, compiled: Compiled) -> Timeline:
    """The compiler's totals guide the estimate."""
    program = _Program(graph, event, compiled)
    if compiled.failure:
        return program.timeline(_Fusion.FULL, math.inf)
    needed = compiled.temporaries + compiled.results

    def error(timeline: Timeline) -> int:
        found = timeline.bytes_at_peak("temporaries") + timeline.bytes_at_peak("results")
        return abs(found + compiled.reused - needed)

    return min((program.timeline(fusion, needed) for fusion in _Fusion), key=error)


def interpreted_temporaries(graph: Graph, event: Op) -> int:
    """The most that a body needs besides its results, if each equation of it runs eagerly."""
    timeline = _Program(graph, event, Compiled(0)).timeline(_Fusion.VIEWS_ONLY, math.inf)
    results = sum(value.type.nbytes for value in event.outputs)
    made = timeline.bytes_at_peak("temporaries") + timeline.bytes_at_peak("results")
    return max(0, made - results)


class _Program:
    """A program as one sequence of steps. The body of a loop or a branch appears once."""

    def __init__(self, graph: Graph, event: Op, compiled: Compiled) -> None:
        call = graph.first_run(event)
        self._graph, self._call, self._compiled = graph, call, compiled
        self._scope = call.scopes[0]
        self._same: dict[Value, Value] = {}
        self._shards = Shards(compiled.devices)
        for value, shard in zip(self._scope.inputs, compiled.argument_shards, strict=False):
            self._shards.set(value, shard)
        self._steps = [_Step(call, [])]
        self._add_scope(self._scope)
        self._results = list(map(self._resolve, self._scope.outputs))
        for value, shard in zip(self._scope.outputs, compiled.result_shards, strict=False):
            if self._resolve(value).type == value.type:
                self._shards.set(self._resolve(value), shard)
        self._given = [*self._arguments(event.inputs), *self._constants()]

    def timeline(self, fusion: _Fusion, largest_buffer: float) -> Timeline:
        stored, last_read = self._decide_what_is_stored(fusion, largest_buffer)
        end, results = len(self._steps) - 1, set(self._results)
        donated = self._donated_types()
        spans: dict[Value, tuple[int, int]] = {}
        dying: defaultdict[tuple[int, int], list[Value]] = defaultdict(list)
        for index, step in enumerate(self._steps):
            for value in filter(stored.__contains__, step.makes):
                size, last = self._shards.nbytes(value), last_read.get(value, index)
                if value in results and value.type in donated:
                    donated.remove(value.type)
                    continue
                if step.op.primitive in _IN_PLACE and dying[index, size]:
                    overwritten = dying[index, size].pop()
                    spans[overwritten] = (spans[overwritten][0], index - 1)
                spans[value] = (index, end if value in results else last)
                if value not in results and last > index:
                    dying[last, size].append(value)
        buffers = list(self._given)
        for value, (first, last) in spans.items():
            op, reader = self._steps[first].op, self._steps[last_read.get(value, last)].op
            maker = maker_of(self._graph, value) or op
            part: Part = "results" if value in results else "temporaries"
            role = "result" if value in results and not op.backward else role_of(op, reader)
            size, is_stacked = self._shards.nbytes(value), op.primitive == "scan"
            name = "scan" if is_stacked else maker.primitive
            buffers.append(
                Buffer(value.type, size, part, role, name, maker.frames, first, last, is_stacked)
            )
        return Timeline([step.op for step in self._steps], buffers)

    def _decide_what_is_stored(
        self, fusion: _Fusion, largest_buffer: float
    ) -> tuple[set[Value], dict[Value, int]]:
        """Also the last step to read each value, counting those that fusion moves later."""
        results = set(self._results)
        stored, wanted_whole = set(results), set[Value]()
        first_read: dict[Value, int] = {}
        last_read: dict[Value, int] = {}
        for index, step in reversed(list(enumerate(self._steps))):
            name, runs_at = step.op.primitive, list[int]()
            for value in step.makes:
                span = (first_read.get(value, index), last_read.get(value, index))
                can_fuse = name in _CHEAP or (name in _COSTLY and span[0] == span[1])
                is_fused = can_fuse and value not in wanted_whole and fusion != _Fusion.VIEWS_ONLY
                is_absent = (
                    is_fused or name in _VIEWS or self._shards.nbytes(value) > largest_buffer
                )
                if is_absent and value not in results:
                    runs_at += span
                else:
                    stored.add(value)
                    runs_at.append(index)
            is_reduction = name.startswith(("reduce_", "arg")) and fusion == _Fusion.FULL
            if name in _VIEWS:
                needs_whole = not wanted_whole.isdisjoint(step.makes)
            else:
                needs_whole = not (name in _ELEMENTWISE or is_reduction or step.hands_on)
            first, last = min(runs_at, default=index), max(runs_at, default=index)
            for value in step.reads:
                first_read[value] = min(first_read.get(value, first), first)
                last_read[value] = max(last_read.get(value, last), last)
            if needs_whole:
                wanted_whole.update(step.reads)
        return stored, last_read

    def _add_scope(self, scope: Scope) -> None:
        for op in filter(self._graph.is_live, scope.ops):
            if not op.scopes:
                self._shards.follow(op.inputs, op.outputs, op.primitive)
                self._add_step(op, op.inputs, op.outputs)
            elif op.primitive in primitives.LOOPS or op.primitive == "cond":
                self._add_control_flow(op)
            else:
                inner = op.scopes[0]
                self._pass(op.inputs, inner.inputs)
                self._add_scope(inner)
                self._pass(inner.outputs, op.outputs)

    def _add_control_flow(self, op: Op) -> None:
        outputs = list(filter(self._graph.is_live, op.outputs))
        start = op.params.get("constants", 0)
        carry = op.inputs[start : start + op.params.get("carry", 0)]
        whole = [value for value in op.inputs if value not in carry]
        self._add_step(op, carry, outputs, hands_on=True)
        for scope in op.scopes:
            self._shards.follow(op.inputs, scope.inputs)
            self._add_scope(scope)
            self._shards.follow(scope.outputs, outputs)
            self._add_step(op, scope.outputs, [], hands_on=True)
        self._add_step(op, [*whole, *outputs], [])

    def _add_step(
        self, op: Op, reads: Sequence[Value], makes: list[Value], hands_on: bool = False
    ) -> None:
        self._steps.append(_Step(op, list(map(self._resolve, reads)), makes, hands_on))

    def _pass(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for source, target in zip(sources, targets, strict=True):
            self._same[target] = self._resolve(source)
            self._shards.pass_on(source, target)

    def _resolve(self, value: Value) -> Value:
        return self._same.get(value, value)

    def _donated_types(self) -> list[ArrayType]:
        positions = self._call.params.get("donated", ())
        return [self._scope.inputs[position].type for position in positions]

    def _arguments(self, operands: Sequence[Value]) -> Iterator[Buffer]:
        steps, names = self._steps, self._compiled.argument_names
        is_training = any(step.op.backward for step in steps)
        returned = {value.type for value in self._scope.outputs}
        first_reader = {v: step.op for step in reversed(steps) for v in step.reads}
        # An array that is passed twice is in memory once.
        positions = {operand: index for index, operand in reversed(list(enumerate(operands)))}
        for operand, index in reversed(positions.items()):
            value = self._scope.inputs[index]
            name = names[index] if index < len(names) else ""
            maker = maker_of(self._graph, operand)
            is_parameter = (
                (is_training and value.type in returned)
                or _PARAMETER_NAME.search(name)
                or (maker and maker.calls_of(Initialisation))
            )
            role: Role = "parameter" if is_parameter else "input"
            frames = (maker and maker.frames) or first_reader.get(value, self._call).frames
            size = self._shards.nbytes(value)
            yield Buffer(value.type, size, "arguments", role, name, frames, 0, len(steps) - 1)

    def _constants(self) -> Iterator[Buffer]:
        for value in constants_of(self._call):
            site = value.constant.made_at if value.constant else None
            readers = (step.op.frames for step in self._steps if value in step.reads)
            frames = (
                next(readers, self._call.frames) if site is None else self._graph.site(site).frames
            )
            size, last = value.type.nbytes, len(self._steps) - 1
            yield Buffer(value.type, size, "constants", "constant", "", frames, 0, last)


def constants_of(call: Op) -> list[Value]:
    """Each array that a program holds by value, once."""
    values = (v for op in (call, *call.nested()) for scope in op.scopes for v in scope.constants)
    return list({value.constant.identity: value for value in values if value.constant}.values())
