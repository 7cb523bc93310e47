"""The buffers of a compiled program, as the compiler assigned them, at the user's equations."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from jaxlint.graph import Graph, Op, Value
from jaxlint.memory.roles import first_version, roles_in
from jaxlint.memory.timeline import Buffer, Part, Role, Timeline, maker_of, role_of
from jaxlint.shared.record import ArrayType, Compiled, CompiledBuffer, Shape


def program_timeline(graph: Graph, event: Op, compiled: Compiled) -> Timeline:
    return _Program(graph, event, compiled).timeline()


def constants_of(call: Op) -> list[Value]:
    """Each array that a program holds by value, once."""
    values = (v for op in (call, *call.nested()) for scope in op.scopes for v in scope.constants)
    return list({value.constant.identity: value for value in values if value.constant}.values())


class Equations:
    """Those of one program, by the names that `Compiled` has for them."""

    def __init__(self, graph: Graph, call: Op) -> None:
        bodies = {id(body): number for number, body in enumerate(graph.record.bodies)}
        self.names = {
            op: f"{bodies[id(scope.body)]}.{position}"
            for outer in (call, *call.nested())
            for scope in outer.scopes
            for position, op in enumerate(scope.ops)
        }
        self._named: defaultdict[str, list[Op]] = defaultdict(list)
        for op, name in self.names.items():
            self._named[name].append(op)
        self.find = cache(self._find)

    def path(self, op: Op) -> str:
        around = (self.names[o] for o in (op, *op.enclosing()) if o in self.names)
        return "/".join(reversed(list(around)))

    def _find(self, path: str) -> Op | None:
        """A function that is called in several places is told apart by the calls around it."""
        *around, name = path.split("/")
        return max(
            self._named[name],
            key=lambda op: sum(self.names.get(outer) in around for outer in op.enclosing()),
            default=None,
        )


class _Program:
    def __init__(self, graph: Graph, event: Op, compiled: Compiled) -> None:
        self._graph, self._event, self._compiled = graph, event, compiled
        # The compiler may have seen an earlier trace of the same code.
        self._call = call = graph.first_run(graph.events[compiled.event])
        self._scope, self._equations = call.scopes[0], Equations(graph, call)
        # An instruction that XLA added goes with the one before it.
        self._steps = [call]
        for path in compiled.steps:
            self._steps.append(self._equations.find(path) or self._steps[-1])
        self._steps = self._steps[1:] or [call]
        self._roles = roles_in(graph)
        made = (value for op in self._equations.names for value in op.outputs)
        self._gradient_sizes = {v.type.size for v in made if self._roles.get(v) == "gradient"}

    def timeline(self) -> Timeline:
        # An array that is passed twice is in memory once.
        operands, buffers = set[Value](), list(self._constants())
        for buffer in sorted(self._compiled.buffers, key=lambda buffer: buffer.argument or 0):
            if buffer.argument is None:
                buffers.append(self._made(buffer))
            elif (operand := self._event.inputs[buffer.argument]) not in operands:
                operands.add(operand)
                buffers.append(self._argument(buffer, buffer.argument))
        return Timeline(self._steps, buffers)

    def _made(self, buffer: CompiledBuffer) -> Buffer:
        maker = self._equations.find(buffer.equation) or self._steps[buffer.first]
        part: Part = "temporaries"
        if not buffer.dtype:
            name = "overlapping collectives"
            return Buffer(
                None, buffer.nbytes, part, "workspace", name, (), buffer.first, buffer.last
            )
        role, made = role_of(maker, self._steps[buffer.last]), maker.outputs
        if buffer.output is not None and buffer.output < len(self._scope.outputs):
            made = [self._scope.outputs[buffer.output]]
            maker = maker_of(self._graph, made[0]) or maker
            part, role = "results", "result"
        role = self._role(buffer, maker, made) or role
        kind = self._type(buffer, made)
        facts = (kind, buffer.nbytes, part, role, maker.primitive, maker.frames)
        return Buffer(*facts, *_placed(buffer))

    def _role(self, buffer: CompiledBuffer, maker: Op, made: list[Value]) -> Role | None:
        size = math.prod(buffer.shape) or 1

        def could_be(whole: int) -> bool:
            return whole % size == 0 and self._compiled.devices % (whole // size or 1) == 0

        is_whole_program = maker is self._call and buffer.output is None
        made = [v for v in made if v.type.shape == buffer.global_shape] or made
        if not is_whole_program and (alike := [v for v in made if could_be(v.type.size)]):
            return next((self._roles[value] for value in alike if value in self._roles), None)
        # XLA has lost track of the equation, and only the size is left to go by.
        is_forward = maker.gradient and not maker.backward
        return "gradient" if not is_forward and any(map(could_be, self._gradient_sizes)) else None

    def _argument(self, buffer: CompiledBuffer, index: int) -> Buffer:
        value, names = self._scope.inputs[index], self._compiled.argument_names
        name = names[index] if index < len(names) else ""
        maker = maker_of(self._graph, first_version(self._graph, self._event.inputs[index]))
        role: Role = self._roles.get(value, "input")
        part: Part = "arguments"
        frames = (maker and maker.frames) or self._first_reader(value).frames
        facts = (self._type(buffer, [value]), buffer.nbytes, part, role, name, frames)
        return Buffer(*facts, *_placed(buffer))

    def _constants(self) -> Iterator[Buffer]:
        for value in constants_of(self._call):
            site = value.constant.made_at if value.constant else None
            frames = self._first_reader(value).frames if site is None else self._graph.stack(site)
            size, last = value.type.nbytes, len(self._steps) - 1
            yield Buffer(value.type, size, "constants", "constant", "", frames, 0, last)

    def _type(self, buffer: CompiledBuffer, made: list[Value]) -> ArrayType:
        """XLA merges and reorders axes as it likes, so the program's own type is better known."""
        own = ArrayType(buffer.dtype, buffer.shape, buffer.nbytes)
        alike = (v.type for v in made if v.type.dtype == own.dtype or v.type.may_be_keys)
        whole = (kind for kind in alike if kind.nbytes == own.nbytes)
        return next(whole, own) if self._compiled.devices == 1 else own

    def _first_reader(self, value: Value) -> Op:
        return min(self._graph.readers(value), key=lambda op: op.order, default=self._call)


def _placed(
    buffer: CompiledBuffer,
) -> tuple[int, int, int | None, int | None, Shape | None, tuple[tuple[str, ...], ...] | None]:
    span = buffer.first, buffer.last
    return *span, buffer.argument, buffer.output, buffer.global_shape, buffer.spec
