"""Expand a record into nodes and edges, through every call, branch and loop."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence

from jaxlint.graph.nodes import Op, Program, Scope, Value
from jaxlint.shared.record import Body, CutLists, Equation, Record

Node = Op | Value


class Link(enum.Enum):
    # Between a value and an equation that reads or makes it.
    DATA = enum.auto()
    # The same array, on the other side of a call or a branch, or as a loop's constant.
    SAME = enum.auto()
    # Into, round or out of a loop.
    LOOP = enum.auto()
    # From a test to what it chooses.
    CONTROL = enum.auto()


class Builder:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.ops: list[Op] = []
        self.events: list[Op] = []
        self.effects: list[Op] = []
        self.edges: list[tuple[Node, Node, Link]] = []
        self.variables = self._values(record.events)
        for cut in record.observed(CutLists):
            for variable in cut.repeated:
                self.variables[variable].stands_for_many = True
        programs: dict[tuple[int, ...], Program] = {}
        for event in record.events.equations:
            # A program that runs again has nothing new inside, unless as part of a gradient.
            expand = bool(event.calls) or event.bodies not in programs
            if event.bodies and event.bodies not in programs:
                programs[event.bodies] = Program(record, event.bodies, self.variables)
            op = self._add(event, self.variables, None, expand)
            op.program = programs.get(event.bodies)
            self.events.append(op)

    def _values(self, body: Body) -> list[Value]:
        values = [Value(self.record.types[index]) for index in body.types]
        for constant in body.constants:
            values[constant.variable].constant = constant
        for variable, low, high in body.bounds:
            values[variable].bounds = (low, high)
        for variable, outer in body.captured:
            values[variable].captured = self.variables[outer]
        return values

    def _add(self, equation: Equation, values: list[Value], parent: Op | None, expand: bool) -> Op:
        site = self.record.sites[equation.site]
        calls = tuple([self.record.calls[index] for index in equation.calls])
        op = Op(
            equation.primitive,
            equation.params,
            inputs=[values[variable] for variable in equation.inputs],
            outputs=[values[variable] for variable in equation.outputs],
            parent=parent,
            order=len(self.ops),
            event=len(self.events),
            site=site,
            frames=site.frames,
            libraries=site.libraries,
            calls=calls,
            transposes=equation.transposes,
            recomputed=equation.recomputed,
            eager=parent is None,
        )
        if parent is not None:
            _inherit(op, parent)
        self.ops.append(op)
        for value in op.outputs:
            value.producer = op
        bodies = [self.record.bodies[index] for index in equation.bodies]
        if expand and _is_understood(op, bodies):
            op.scopes = [self._scope(body, op) for body in bodies]
            self._connect(op)
        else:
            self.edges += [(value, op, Link.DATA) for value in op.inputs]
            self.edges += [(op, value, Link.DATA) for value in op.outputs]
            if equation.effectful:
                self.effects.append(op)
        return op

    def _scope(self, body: Body, parent: Op) -> Scope:
        values = self._values(body)
        return Scope(
            body,
            inputs=[values[variable] for variable in body.inputs],
            outputs=[values[variable] for variable in body.outputs],
            constants=[values[constant.variable] for constant in body.constants],
            ops=[self._add(equation, values, parent, expand=True) for equation in body.equations],
        )

    def _connect(self, op: Op) -> None:
        last = op.scopes[-1]
        if op.traits.loop:
            constants, carry, sequences = op.loop_parts(op.inputs)
            stepped = last.inputs[len(constants) :]
            self._pair(constants, last.inputs, Link.SAME)
            self._pair(carry + sequences, stepped, Link.LOOP)
            self.edges += [(value, op, Link.DATA) for value in carry + sequences]
            self._pair(last.outputs[: len(carry)], stepped, Link.LOOP)
            self._pair(last.outputs if op.primitive == "scan" else stepped, op.outputs, Link.LOOP)
            if op.primitive == "while":
                test, split = op.scopes[0], op.params["test_constants"]
                self._pair(op.inputs[:split], test.inputs, Link.SAME)
                self._pair(stepped, test.inputs[split:], Link.LOOP)
                self._pair(test.outputs * len(op.outputs), op.outputs, Link.CONTROL)
        else:
            is_branch = op.primitive == "cond"
            operands = op.inputs[1:] if is_branch else op.inputs
            for scope in op.scopes:
                self._pair(operands, scope.inputs, Link.SAME)
                self._pair(scope.outputs, op.outputs, Link.SAME)
            if is_branch:
                self._pair(op.inputs[:1] * len(op.outputs), op.outputs, Link.CONTROL)

    def _pair(self, sources: Iterable[Value], targets: Iterable[Value], link: Link) -> None:
        self.edges += [(a, b, link) for a, b in zip(sources, targets, strict=False)]


def _inherit(op: Op, parent: Op) -> None:
    # A jit's equations know their stack up to the jit. Those of a scan know the caller's too.
    outer = tuple([frame for frame in parent.frames if frame not in op.frames])
    op.frames = op.frames + outer if op.frames else parent.frames
    if not op.has_own_frame:
        op.libraries += parent.libraries
    op.calls = parent.calls + tuple([call for call in op.calls if call not in parent.calls])
    op.transposes += parent.transposes
    op.recomputed |= parent.recomputed
    op.eager = parent.eager and parent.traits.interpreted


def _is_understood(op: Op, bodies: Sequence[Body]) -> bool:
    if not op.traits.call:
        return op.traits.control_flow
    arity = (len(op.inputs), len(op.outputs))
    return [(len(body.inputs), len(body.outputs)) for body in bodies] == [arity]
