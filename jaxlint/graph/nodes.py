"""The graph's nodes. A jaxpr that is called twice has two sets of them, one for each call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeVar

from jaxlint.graph.primitives import Traits, traits_of
from jaxlint.shared.record import (
    ArrayType,
    Body,
    Call,
    Constant,
    Differentiation,
    Frame,
    Record,
    Site,
)

_Call = TypeVar("_Call", bound=Call)
_Item = TypeVar("_Item")


@dataclass(eq=False, slots=True, repr=False)
class Value:
    """An array."""

    type: ArrayType
    producer: Op | None = None
    constant: Constant | None = None
    # The least and greatest element, if it came from Python or NumPy. Infinite if unknown.
    bounds: tuple[float, float] | None = None
    # If a jaxpr closes over it, the same array among the events.
    captured: Value | None = None
    # The dry run put it in a list many times, where a real run has different arrays.
    stands_for_many: bool = False


@dataclass(eq=False, slots=True, repr=False)
class Scope:
    """One call of a jaxpr."""

    body: Body
    inputs: list[Value]
    outputs: list[Value]
    constants: list[Value]
    ops: list[Op] = field(default_factory=list)


class Program:
    """The jaxprs of a call, a branch or a loop. Events that run the same ones share it."""

    def __init__(self, record: Record, bodies: Sequence[int], arrays: Sequence[Value]) -> None:
        self._record, self._indices = record, bodies
        self._bodies = [record.bodies[index] for index in bodies]
        self.name = self._bodies[-1].name
        self.defined_by_jax = all(body.defined_by_jax for body in self._bodies)
        # The eager arrays that it closes over.
        self.captured = list({arrays[v]: None for body in self._bodies for _, v in body.captured})

    @cached_property
    def loops(self) -> list[list[Call]]:
        """For each of its outermost equations that is a loop, the calls that it stems from."""
        loops = (e for e in self._bodies[-1].equations if traits_of(e.primitive).loop)
        return [[self._record.calls[index] for index in loop.calls] for loop in loops]

    @cached_property
    def elements(self) -> int:
        """Roughly, how many it computes."""
        record = self._record

        @cache
        def count(index: int) -> int:
            body, total = record.bodies[index], 0
            for equation in body.equations:
                sizes = (record.types[body.types[v]].size for v in equation.outputs)
                once = sum(map(count, equation.bodies) if equation.bodies else sizes)
                total += once * (equation.params.get("length", 1) if equation.bodies else 1)
            return total

        return sum(map(count, self._indices))


@dataclass(eq=False, slots=True, repr=False)
class Op:
    """An equation. Its stack, calls and phase include those of the equations around it."""

    primitive: str
    params: dict[str, Any]
    inputs: list[Value]
    outputs: list[Value]
    parent: Op | None
    # Position in program order, and the position of its outermost equation among the events.
    order: int
    event: int
    # Its own stack, without those of the equations around it.
    site: Site
    # The project's frames, innermost first. Empty only if no project code led here.
    frames: tuple[Frame, ...]
    libraries: tuple[str, ...]
    calls: tuple[Call, ...]
    transposes: int
    recomputed: bool
    # Dispatched on its own, so that its outputs are real arrays in memory.
    eager: bool
    scopes: list[Scope] = field(default_factory=list)
    # What it runs, if it is an event with a body.
    program: Program | None = None

    @property
    def traits(self) -> Traits:
        return traits_of(self.primitive)

    @property
    def function(self) -> str | None:
        """If it calls one of JAX's jitted functions, its name, such as "jax.random.uniform"."""
        return self.params.get("function")

    @property
    def has_own_frame(self) -> bool:
        return bool(self.site.frames)

    @property
    def runs_compiled_code(self) -> bool:
        """Whether it is an event that runs a jit, loop or branch that is not one of JAX's own."""
        return self.traits.compiled and self.program is not None and not self.program.defined_by_jax

    @property
    def is_inside_jax_function(self) -> bool:
        """Whether it is part of one of JAX's own compiled functions, such as `expm`."""
        jits = (outer for outer in (self, *self.enclosing()) if outer.primitive == "jit")
        return any(scope.body.defined_by_jax for jit in jits for scope in jit.scopes)

    @property
    def arrays_read(self) -> list[Value]:
        """An event's operands, and the arrays that its program closes over."""
        return [*self.inputs, *(self.program.captured if self.program else ())]

    @property
    def backward(self) -> bool:
        return self.transposes > 0

    @property
    def gradient(self) -> Differentiation | None:
        """The outermost one that it is part of. A lone `jvp` keeps nothing, and does not count."""
        return next((call for call in self.calls_of(Differentiation) if call.api != "jvp"), None)

    def calls_of(self, kind: type[_Call]) -> list[_Call]:
        """Outermost first."""
        return [call for call in self.calls if isinstance(call, kind)]

    def is_in_later_pass_than(self, other: Op) -> bool:
        """Whether it is in the backward pass of what `other` computes, or recomputes."""
        return self.transposes > other.transposes or (other.recomputed and not self.recomputed)

    def loop_parts(self, operands: list[_Item]) -> tuple[list[_Item], list[_Item], list[_Item]]:
        """The operands of a scan or a while that its body gets: constants, carry, and sequences."""
        start = self.params.get("test_constants", 0)
        middle = start + self.params["constants"]
        end = middle + self.params.get("carry", len(operands))
        return operands[start:middle], operands[middle:end], operands[end:]

    def enclosing(self) -> Iterator[Op]:
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def nested(self) -> Iterator[Op]:
        for scope in self.scopes:
            for op in scope.ops:
                yield op
                yield from op.nested()


@dataclass(frozen=True)
class Moment:
    """A point in a run that is no equation: how many events came before it, and the stack."""

    event: int
    frames: tuple[Frame, ...]
    # The position of its entry. Entries with no events between them cannot be told apart by those.
    entry: int | None = None
